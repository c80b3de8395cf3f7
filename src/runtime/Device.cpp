#include "runtime/Device.h"

#include "runtime/cpu/CpuDevice.h"
#include "runtime/cuda/CudaDevice.h"

#include <charconv>

namespace tw::runtime {
namespace {

constexpr int kDefaultSimulatedSm = 90;

struct DeviceName {
  BackendKind backend;
  bool isSimulated = false;
  int ordinal = 0;
};

Result<DeviceName> parseDeviceName(std::string_view name, BackendKind defaultBackend) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name.empty())
    return DeviceName{defaultBackend};
  if (name == "cpu")
    return DeviceName{BackendKind::Cpu};
  if (name == "cuda" || name == "sim")
    return DeviceName{BackendKind::Cuda, name == "sim"};
  if (uint16_t ordinal = 0; name.starts_with(kNumbered)) {
    const auto [end, error] = std::from_chars(name.begin() + kNumbered.size(), name.end(), ordinal);
    if (error == std::errc() && end == name.end())
      return DeviceName{BackendKind::Cuda, false, ordinal};
  }
  return fail(ErrorKind::Input, "unknown device '{}'", name)
      .note("the devices are cpu, cuda, cuda:N for GPU number N, and sim");
}

} // namespace

Result<Device *> openDevice(std::string_view name, const Target &target) {
  TW_TRY(const DeviceName device, parseDeviceName(name, target.backend));
  if (device.backend == BackendKind::Cpu)
    return openCpuDevice();
  if (!device.isSimulated)
    return cuda::openGpu(device.ordinal);
  return cuda::openSimulator(target.nvidia != nullptr ? *target.nvidia
                                                      : *bestNvidiaChip(kDefaultSimulatedSm));
}

Result<Target> resolveTarget(std::string_view text, std::string_view deviceName) {
  TW_TRY(Target target, text.empty() ? Target() : Target::parse(text));
  TW_TRY(const DeviceName name, parseDeviceName(deviceName, target.backend));
  if (!text.empty() && name.backend != target.backend)
    return fail(ErrorKind::Device, "the device {} cannot run code for {}", deviceName, text)
        .note("it runs {} targets", nameOf(name.backend));
  if (target.hasChip())
    return target;

  auto device = openDevice(deviceName, target);
  if (!device && name.backend == BackendKind::Cuda)
    return Failure(device.error()).note("to compile without a GPU, name a chip: cuda:sm_90a");
  if (!device)
    return Failure(device.error());
  Target resolved = (*device)->target();
  resolved.ptxVersion = target.ptxVersion;
  return Target::parse(resolved.str()); // which checks the option against the chip
}

} // namespace tw::runtime
