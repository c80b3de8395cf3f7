#include "profile/cuda/Cores.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace tw::profile {
namespace {

constexpr std::array<CoreRecord, 12> kCores{{
    {75, "TU104", 32, 16},
    {80, "GA100", 64, 32},
    {86, "GA102", 48, 16},
    {87, "GA10B", 48, 16},
    {89, "AD102", 48, 24},
    {90, "GH100", 64, 32},
    {100, "GB100", 64, 32},
    {101, "GB10B", 48, 24},
    {103, "GB110", 64, 32},
    {110, "GB10B", 48, 24},
    {120, "GB202", 48, 24},
    {121, "GB20B", 48, 24},
}};

constexpr int kLanes = 32;
/// A core has four schedulers, each with registers of its own for its warps.
constexpr int kSchedulers = 4;
constexpr int kRegistersOfScheduler = 16384;
constexpr int kRegisterGranule = 256;

/// Of each block's shared memory, for the system.
int64_t reservedBytesOf(const NvidiaChip &chip) {
  return chip.limits.sharedBytesPerCore - chip.limits.sharedBytesPerGroup;
}

/// Zeros, where `bytes` are too few.
template <typename T>
T readAt(std::string_view bytes, size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

class Cubin {
public:
  explicit Cubin(std::string_view bytes) : bytes(bytes), header(readAt<Elf64_Ehdr>(bytes, 0)) {}

  /// All zeros if there is none.
  Elf64_Shdr section(const std::string &name) const {
    const std::string_view terminated(name.c_str(), name.size() + 1);
    const std::string_view names = contentsOf(sectionAt(header.e_shstrndx));
    for (size_t index = 0; index < header.e_shnum; ++index)
      if (const Elf64_Shdr found = sectionAt(index);
          found.sh_name < names.size() && names.substr(found.sh_name).starts_with(terminated))
        return found;
    return {};
  }

  /// The first three words of each such attribute in an .nv.info section. An attribute is a byte
  /// for its form, one for its kind, and two for its value or for the size of the value after them.
  std::vector<std::array<uint32_t, 3>> attributes(const std::string &name, uint8_t kind) const {
    constexpr uint8_t kSizedForm = 4;
    const std::string_view info = contentsOf(section(name));
    std::vector<std::array<uint32_t, 3>> found;
    for (size_t at = 0; at < info.size();) {
      const size_t size = info[at] == kSizedForm ? readAt<uint16_t>(info, at + 2) : 0;
      if (readAt<uint8_t>(info, at + 1) == kind)
        found.push_back({readAt<uint32_t>(info, at + 4), readAt<uint32_t>(info, at + 8),
                         readAt<uint32_t>(info, at + 12)});
      at += 4 + size;
    }
    return found;
  }

private:
  Elf64_Shdr sectionAt(size_t index) const {
    return readAt<Elf64_Shdr>(bytes, header.e_shoff + index * sizeof(Elf64_Shdr));
  }
  std::string_view contentsOf(const Elf64_Shdr &section) const {
    return bytes.substr(std::min<size_t>(section.sh_offset, bytes.size()), section.sh_size);
  }

  std::string_view bytes;
  Elf64_Ehdr header;
};

/// With the shared memory that the kernel declares, and the threads that it demands, if any.
Resources declaredBy(const Cubin &cubin, const std::string &kernel, const NvidiaChip &chip) {
  constexpr uint8_t kRequiredThreads = 0x10;
  constexpr uint8_t kRegisterCount = 0x2F;
  constexpr uint32_t kSymbolBits = 0xFFFFFF;
  constexpr int kFirstToDeclareReserve = 90;

  Resources declared;
  const uint32_t symbol = cubin.section(".text." + kernel).sh_info & kSymbolBits;
  for (const auto &words : cubin.attributes(".nv.info", kRegisterCount))
    if (words[0] == symbol)
      declared.registers = words[1];
  for (const auto &[x, y, z] : cubin.attributes(".nv.info." + kernel, kRequiredThreads))
    declared.threads = x * y * z;
  declared.sharedBytes = cubin.section(".nv.shared." + kernel).sh_size;
  if (chip.sm >= kFirstToDeclareReserve)
    declared.sharedBytes = std::max<int64_t>(declared.sharedBytes - reservedBytesOf(chip), 0);
  return declared;
}

} // namespace

const CoreRecord *coreRecordOf(const NvidiaChip &chip) {
  const auto *found = std::ranges::find(kCores, chip.sm, &CoreRecord::sm);
  return found != kCores.end() ? found : nullptr;
}

double occupancyOf(const Resources &block, const NvidiaChip &chip) {
  const CoreRecord *core = coreRecordOf(chip);
  if (core == nullptr || block.threads <= 0 || block.registers <= 0)
    return kUnknown;
  const int64_t warps = ceilDiv(block.threads, kLanes);
  const int64_t warpsOfScheduler =
      kRegistersOfScheduler / roundUp(int64_t{block.registers} * kLanes, kRegisterGranule);
  const int64_t shared =
      roundUp(block.sharedBytes + reservedBytesOf(chip), chip.sm < 80 ? 256 : 128);
  const int64_t blocks = std::min<int64_t>(
      {core->mostBlocks, core->mostWarps / warps, kSchedulers * warpsOfScheduler / warps,
       chip.limits.sharedBytesPerCore / std::max<int64_t>(shared, 1)});
  return static_cast<double>(blocks * warps) / core->mostWarps;
}

std::optional<Resources> resourcesOf(const runtime::Launch &launch, const runtime::Variant &variant,
                                     std::span<const int64_t> symbols, const NvidiaChip &device) {
  const Target &target = launch.binary ? launch.binary->target : variant.target;
  const std::string_view code = launch.binary ? launch.binary->code : variant.code;
  if (code.empty() || !target.nvidia->cubinRunsOn(device.sm))
    return std::nullopt;
  Resources used = declaredBy(Cubin(code), launch.symbol, *target.nvidia);
  if (launch.geometry) {
    used.threads = elementCount(launch.geometry->block).evaluate(symbols);
    used.sharedBytes += launch.geometry->sharedBytes.evaluate(symbols);
  } else if (target.backend != BackendKind::CuTile) { // whose kernels declare all that they need
    used.threads = launch.threads;
    used.sharedBytes += launch.scratchBytes;
  }
  used.occupancy = occupancyOf(used, device);
  return used;
}

} // namespace tw::profile
