#include "runtime/Device.h"

#include "runtime/cpu/CpuDevice.h"
#include "runtime/cuda/CudaDevice.h"

#include <charconv>

namespace tw::runtime {
namespace {

constexpr int kDefaultSimulatedSm = 90;
constexpr int kSimulatedTileSm = 80;

/// The back end after which the devices that run its code are named.
BackendKind hostOf(BackendKind backend) {
  return backend == BackendKind::CuTile ? BackendKind::Cuda : backend;
}

struct DeviceName {
  BackendKind backend;
  bool isSimulated = false;
  int ordinal = 0;
};

Result<DeviceName> parseDeviceName(std::string_view name, BackendKind defaultBackend) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name.empty())
    return DeviceName{hostOf(defaultBackend)};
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
  const int sm = target.backend == BackendKind::CuTile ? kSimulatedTileSm : kDefaultSimulatedSm;
  return cuda::openSimulator(target.nvidia != nullptr ? *target.nvidia : *bestNvidiaChip(sm));
}

Result<Target> resolveTarget(std::string_view text, std::string_view deviceName) {
  TW_TRY(Target target, text.empty() ? Target() : Target::parse(text));
  TW_TRY(const DeviceName name, parseDeviceName(deviceName, target.backend));
  if (!text.empty() && name.backend != hostOf(target.backend))
    return fail(ErrorKind::Device, "the device {} cannot run code for {}", deviceName, text)
        .note("it runs {} targets", nameOf(name.backend));
  if (target.hasChip())
    return target;

  auto device = openDevice(deviceName, target);
  if (!device && name.backend == BackendKind::Cuda)
    return Failure(device.error())
        .note("to compile without a GPU, name a chip: {}",
              target.backend == BackendKind::CuTile ? "cutile:sm_90" : "cuda:sm_90a");
  if (!device)
    return Failure(device.error());
  Target resolved = (*device)->target();
  if (target.backend == BackendKind::CuTile) // Its chips have no suffix.
    return Target::parse(fmt::format("cutile:sm_{}", resolved.nvidia->sm));
  resolved.ptxVersion = target.ptxVersion;
  return Target::parse(resolved.str()); // which checks the option against the chip
}

} // namespace tw::runtime
