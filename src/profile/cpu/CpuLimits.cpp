#include "profile/Limits.h"

#include "runtime/AlignedBuffer.h"
#include "runtime/cpu/ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace tw::profile {
namespace {

using runtime::Arithmetic;

/// Trials are short and many, so that some have the cores to themselves on a busy machine too.
constexpr auto kProbeTime = std::chrono::milliseconds(40);
constexpr int kFewestTrials = 4;
constexpr int64_t kRounds = 100'000;
constexpr int64_t kBytesInTrial = int64_t{16} << 20; // of each thread
/// Beyond any cache.
constexpr int64_t kLargestFootprint = int64_t{1} << 30;
constexpr int kWidestVector = 64;

template <typename Element, int Bytes>
using Vector [[gnu::vector_size(Bytes)]] = Element;

/// Enough independent chains to fill every FMA unit through its latency, and all in registers.
constexpr int chainsOf(int vectorRegisters) { return vectorRegisters * 3 / 4; }

struct Copy {
  std::byte *memory; // for each program, a source and then a destination
  int64_t bytes;     // of each of those
  int64_t repeats;
  bool usesLibrary;
};

template <typename Element, int Bytes, int Registers>
[[gnu::always_inline]] inline void multiplyAndAdd() {
  using Lanes = Vector<Element, Bytes>;
  volatile Element unknown = 0.01F;
  const Lanes factor = Lanes{} + unknown;
  Lanes sums[chainsOf(Registers)];
  for (Lanes &sum : sums)
    sum = factor * unknown;
  for (int64_t round = 0; round < kRounds; ++round)
#pragma GCC unroll 24
    for (Lanes &sum : sums)
      sum = sum * factor + factor;
  [[maybe_unused]] volatile Lanes sink;
  for (const Lanes &sum : sums)
    sink = sum;
}

template <int Bytes>
[[gnu::always_inline]] inline void copy(const Copy &job, int64_t program) {
  using Lanes = Vector<float, Bytes>;
  const int64_t count = job.bytes / Bytes;
  auto *const source = reinterpret_cast<Lanes *>(job.memory) + 2 * count * program;
  volatile Lanes *const destination = source + count;
  for (int64_t repeat = 0; repeat < job.repeats; ++repeat) {
    if (job.usesLibrary)
      std::memcpy(source + count, source, job.bytes);
    else
#pragma GCC unroll 8
      for (int64_t index = 0; index < count; ++index)
        destination[index] = source[index];
    asm volatile("" ::: "memory");
  }
}

/// The operands of a probe are an Arithmetic, and the address of a Copy to do in its place.
template <int Bytes, int Registers>
[[gnu::always_inline]] inline void probe(const uint64_t *operands, int64_t first, int64_t end) {
  for (int64_t program = first; program < end; ++program)
    if (operands[1] != 0)
      copy<Bytes>(*reinterpret_cast<const Copy *>(operands[1]), program);
    else if (static_cast<Arithmetic>(operands[0]) == Arithmetic::F64)
      multiplyAndAdd<double, Bytes, Registers>();
    else
      multiplyAndAdd<float, Bytes, Registers>();
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] void probe512(const uint64_t *operands, int64_t first, int64_t end,
                                         void *) {
  probe<64, 32>(operands, first, end);
}
[[gnu::target("avx2,fma")]] void probe256(const uint64_t *operands, int64_t first, int64_t end,
                                          void *) {
  probe<32, 16>(operands, first, end);
}
void probe128(const uint64_t *operands, int64_t first, int64_t end, void *) {
  probe<16, 16>(operands, first, end);
}
#else
void probe128(const uint64_t *operands, int64_t first, int64_t end, void *) {
  probe<16, 32>(operands, first, end);
}
#endif

struct Prober {
  runtime::CpuKernel kernel;
  int vectorBytes;
  int vectorRegisters;
};

Prober proberFor(const CpuChip &chip) {
#ifdef __x86_64__
  return chip.vectorBytes == 64   ? Prober{probe512, 64, 32}
         : chip.vectorBytes == 32 ? Prober{probe256, 32, 16}
                                  : Prober{probe128, 16, 16};
#else
  return {probe128, 16, 32};
#endif
}

/// What one instruction sums in each 32 bits. No chip issues those faster than its FMAs.
int productsInWord(const CpuChip &chip, Arithmetic arithmetic) {
  const auto has = [&](std::string_view feature) {
    return chip.features.find(feature) != std::string_view::npos;
  };
  if (arithmetic == Arithmetic::Dot8 && (has("vnni") || has("dotprod")))
    return 4;
  return (arithmetic == Arithmetic::Dot8 || arithmetic == Arithmetic::Dot16) && has("avx2") ? 2 : 1;
}

class CpuLimits final : public Limits {
public:
  explicit CpuLimits(const CpuChip &chip) : chip(chip), prober(proberFor(chip)) {}

  Result<double> peak(Arithmetic arithmetic) override {
    const int products = prober.vectorBytes / (arithmetic == Arithmetic::F64 ? 8 : 4) *
                         productsInWord(chip, arithmetic);
    return 2.0 * kRounds * chainsOf(prober.vectorRegisters) * products * threads /
           leastSeconds(arithmetic, nullptr);
  }

  Result<double> bandwidth(int64_t footprint) override {
    const int64_t bytes =
        roundUp(std::min(footprint, kLargestFootprint) / 2 / threads + 1, kWidestVector);
    runtime::AlignedBuffer memory;
    TW_CHECK(memory.reserve(2 * bytes * threads));
    std::memset(memory.data(), 1, 2 * bytes * threads);
    Copy job{memory.data(), bytes, ceilDiv(kBytesInTrial, 2 * bytes)};
    return 2.0 * bytes * job.repeats * threads / leastSeconds({}, &job);
  }

private:
  /// A copy takes turns with the C library's: which is quicker depends on the size.
  double leastSeconds(Arithmetic arithmetic, Copy *job) const {
    using Clock = std::chrono::steady_clock;
    const std::array operands{static_cast<uint64_t>(arithmetic), reinterpret_cast<uint64_t>(job)};
    const auto deadline = Clock::now() + kProbeTime;
    auto least = Clock::duration::max();
    for (int trial = 0; trial < kFewestTrials || Clock::now() < deadline; ++trial) {
      if (job != nullptr)
        job->usesLibrary = trial % 2 == 1;
      const auto start = Clock::now();
      runtime::ThreadPool::shared().run({prober.kernel, operands.data(), threads}, nullptr);
      least = std::min(least, Clock::now() - start);
    }
    return std::chrono::duration<double>(least).count();
  }

  CpuChip chip;
  Prober prober;
  int threads = runtime::defaultThreadCount();
};

} // namespace

std::unique_ptr<Limits> cpuLimits(const CpuChip &chip) { return std::make_unique<CpuLimits>(chip); }

} // namespace tw::profile
