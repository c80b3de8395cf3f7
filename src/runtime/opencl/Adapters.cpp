#include "runtime/opencl/Adapters.h"

#include <algorithm>

namespace tw::opencl {
namespace {

/// The major part of an IP version: 12 for Xe, whose only chip with these extensions is Ponte
/// Vecchio, and 20 for Xe2.
constexpr int kArchitectureShift = 22;
constexpr uint32_t kXe2 = 20;

template <typename Query, typename... Arguments>
std::vector<Handle> askHandles(Query query, Arguments... arguments) {
  uint32_t count = 0;
  if (query(arguments..., 0, nullptr, &count) != 0)
    return {};
  std::vector<Handle> handles(count);
  query(arguments..., count, handles.data(), nullptr);
  return handles;
}

const IntelChip *chipNamed(std::string_view name) {
  return &*std::ranges::find(intelChips(), name, &IntelChip::name);
}

/// The error says what the device lacks.
Result<const IntelChip *> chipOf(const Driver &driver, Handle device) {
  const std::string extensions =
      " " + askText(driver.getDeviceInfo, device, kDeviceExtensions) + " ";
  const auto has = [&](std::string_view name) {
    return extensions.find(fmt::format(" {} ", name)) != extensions.npos;
  };
  if (askText(driver.getDeviceInfo, device, kDeviceIlVersion).find("SPIR-V") == std::string::npos)
    return fail(ErrorKind::Device, "takes no SPIR-V");
  for (const char *name : {"cl_intel_unified_shared_memory", "cl_intel_required_subgroup_size"})
    if (!has(name))
      return fail(ErrorKind::Device, "lacks {}", name);

  const auto version = askNumber<uint32_t>(driver.getDeviceInfo, device, kDeviceIpVersion);
  const IntelChip *chip = chipNamed(version >> kArchitectureShift < kXe2 ? "pvc" : "bmg");
  const bool fits = has("cl_intel_subgroup_matrix_multiply_accumulate") &&
                    has("cl_intel_subgroup_2d_block_io") &&
                    askNumber<int64_t>(driver.getDeviceInfo, device, kDeviceGroupSize) >=
                        chip->limits.maxThreadsPerGroup &&
                    askNumber<int64_t>(driver.getDeviceInfo, device, kDeviceLocalBytes) >=
                        chip->limits.sharedBytesPerGroup;
  return fits ? chip : chipNamed("generic");
}

Result<std::vector<Adapter>> findAdapters() {
  TW_TRY(const Driver *driver, installedDriver());
  const auto lacksDpas = [](const Adapter &it) { return !it.chip->hasDpas; };
  std::vector<Adapter> adapters;
  Error none{ErrorKind::Device, "the OpenCL loader finds no Intel GPU or CPU runtime"};
  for (const uint64_t type : {kDeviceTypeGpu, kDeviceTypeCpu})
    for (Handle platform : askHandles(driver->getPlatformIds))
      for (Handle device : askHandles(driver->getDeviceIds, platform, type)) {
        if (const Result<const IntelChip *> chip = chipOf(*driver, device))
          adapters.insert((*chip)->hasDpas ? std::ranges::find_if(adapters, lacksDpas)
                                           : adapters.end(),
                          {platform, device, *chip, type == kDeviceTypeCpu});
        else
          none.notes.push_back(fmt::format(
              "{} {}", askText(driver->getDeviceInfo, device, kDeviceName), chip.error().message));
      }
  if (adapters.empty())
    return Failure(std::move(none))
        .note("for a GPU, install intel-opencl-icd")
        .note("for a CPU, pip install intel-opencl-rt intel-cmplr-lib-rt, and set OCL_ICD_VENDORS "
              "to its lib/libintelocl.so");
  return adapters;
}

} // namespace

const Result<std::vector<Adapter>> &installedAdapters() {
  static const Result<std::vector<Adapter>> adapters = findAdapters();
  return adapters;
}

} // namespace tw::opencl
