#include "runtime/cpu/CpuDevice.h"

#include "runtime/Executable.h"
#include "runtime/Plan.h"
#include "runtime/Staging.h"
#include "runtime/cpu/SharedObject.h"
#include "runtime/cpu/ThreadPool.h"

namespace tw::runtime {
namespace {

/// Kept between calls. Each calling thread has its own, so calls need no lock.
struct CallerMemory {
  AlignedBuffer workspace;
  AlignedBuffer scratch;
  HostMemory copies;
};
thread_local CallerMemory callerMemory;

/// The words that the kernels of one call set to fail it.
class Faults {
public:
  Faults(std::span<const std::string> messages, Call &call)
      : messages(messages), words(messages.size(), call.memory()) {
    for (std::byte *&word : words)
      word = reinterpret_cast<std::byte *>(
          new (call.memory()->allocate(sizeof(int32_t), kBufferAlignment)) int32_t(0));
  }

  std::span<std::byte *const> addresses() const { return words; }
  Status checkAfter(const Launch &launch) const {
    for (const Operand &operand : launch.operands)
      if (operand.kind == Operand::Kind::Fault &&
          *reinterpret_cast<const int32_t *>(words[operand.index]) != 0)
        return fail(ErrorKind::Index, "{}", messages[operand.index]);
    return {};
  }

private:
  std::span<const std::string> messages;
  std::pmr::vector<std::byte *> words;
};

class CpuVariant final : public LoadedVariant {
public:
  explicit CpuVariant(const Variant &variant) : variant(variant) {}

  Status load() {
    for (const Launch *launch : launchesOf(variant)) {
      if (!code) {
        TW_TRY(code, SharedObject::load(variant.code));
      }
      TW_TRY(void *const address, code->find(launch->symbol));
      kernels.push_back(reinterpret_cast<CpuKernel>(address));
    }
    return {};
  }

  void markCopies(Call &call, const CallOptions &) const override { markOverlaps(call); }

  Status run(Call &call, const CallOptions &options) const override {
    if (options.arraysOnDevice)
      return fail(ErrorKind::Device, "the arrays are on a GPU, but '{}' is loaded on the CPU",
                  call.signature.name);
    HostMemory &copies = callerMemory.copies;
    Status status = withUsableArrays(call, copies, [&] { return launchAll(call); });
    copies.recycle();
    return status;
  }

private:
  Status launchAll(Call &call) const {
    CallerMemory &memory = callerMemory;
    TW_CHECK(memory.workspace.reserve(variant.workspaceBytes.evaluate(call.symbols)));
    const Faults faults(variant.faults, call);
    const auto start = [&](const Launch &launch, std::span<const uint64_t> operands,
                           int64_t programs) -> Status {
      const CpuJob job{kernels[launch.ordinal], operands.data(), programs,
                       static_cast<size_t>(launch.scratchBytes)};
      TW_CHECK(memory.scratch.reserve(job.scratchBytes));
      if (programs == 1)
        job.kernel(job.operands, 0, 1, memory.scratch.data());
      else
        ThreadPool::shared().run(job, memory.scratch.data());
      return faults.checkAfter(launch);
    };
    const auto *constants = reinterpret_cast<const std::byte *>(variant.constants.data());
    return runPlan(variant, call, {constants, memory.workspace.data(), faults.addresses()}, start);
  }

  const Variant &variant;
  std::unique_ptr<SharedObject> code;
  std::vector<CpuKernel> kernels; // by ordinal
};

class CpuDevice final : public Device {
public:
  explicit CpuDevice(const CpuChip &chip) : chip(chip) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    const int threads = defaultThreadCount();
    return fmt::format("{}, {}-bit vectors, {} thread{}", chip.name, chip.vectorBytes * 8, threads,
                       threads == 1 ? "" : "s");
  }
  Target target() const override { return {.backend = BackendKind::Cpu, .cpu = &chip}; }
  int suitability(const Target &target) const override {
    return target.cpu != nullptr ? hostSuitability(*target.cpu) : 0;
  }
  Status synchronize(void *) override { return {}; }

  Result<std::unique_ptr<LoadedVariant>> load(const Variant &variant) override {
    auto loaded = std::make_unique<CpuVariant>(variant);
    TW_CHECK(loaded->load());
    return loaded;
  }

private:
  const CpuChip &chip;
};

} // namespace

Result<Device *> openCpuDevice() {
  TW_TRY(const CpuChip *chip, hostCpuChip());
  static auto *const device = new CpuDevice(*chip);
  return device;
}

} // namespace tw::runtime
