#include "runtime/Device.h"

#include "runtime/DeviceNames.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/hip/HipDevice.h"
#include "runtime/opencl/OpenClDevice.h"

#include <algorithm>
#include <charconv>

namespace tw::runtime {
namespace {

constexpr int kDefaultSimulatedSm = 90;
constexpr int kSimulatedTileSm = 80;

struct GpuKind {
  std::string_view name;
  BackendKind backend;
  std::string_view typicalTarget;
  Result<int> (*count)();
  Result<Device *> (*open)(int ordinal); // which is below the count
};
constexpr std::array kGpuKinds{
    GpuKind{"cuda", BackendKind::Cuda, "cuda:sm_90a", cuda::gpuCount, cuda::openGpu},
    GpuKind{"hip", BackendKind::Rocm, "rocm:gfx942", hip::gpuCount, hip::openGpu},
    GpuKind{"opencl", BackendKind::Xe, "xe:bmg", opencl::gpuCount, opencl::openGpu}};

/// The back end of the devices that run its code.
BackendKind hostOf(BackendKind backend) {
  return backend == BackendKind::CuTile ? BackendKind::Cuda : backend;
}

/// For any back end but the CPU's.
const GpuKind &kindOf(BackendKind backend) {
  return *std::ranges::find(kGpuKinds, hostOf(backend), &GpuKind::backend);
}

struct DeviceName {
  BackendKind backend;
  bool isSimulated = false;
  int ordinal = 0;
};

Result<DeviceName> parseDeviceName(std::string_view name, BackendKind defaultBackend) {
  if (name.empty())
    return DeviceName{hostOf(defaultBackend)};
  if (name == "cpu")
    return DeviceName{BackendKind::Cpu};
  if (name == "sim")
    return DeviceName{BackendKind::Cuda, true};
  const size_t colon = name.find(':');
  const auto *kind = std::ranges::find(kGpuKinds, name.substr(0, colon), &GpuKind::name);
  const std::string_view number = colon == name.npos ? "0" : name.substr(colon + 1);
  uint16_t ordinal = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), ordinal);
  if (kind != kGpuKinds.end() && error == std::errc() && end == number.end())
    return DeviceName{kind->backend, false, ordinal};
  return fail(ErrorKind::Input, "unknown device '{}'", name)
      .note("the devices are cpu, cuda, hip, opencl and sim; cuda:1 is the second of its kind");
}

Result<Device *> openGpu(const GpuKind &kind, int ordinal) {
  TW_TRY(const int count, kind.count());
  if (ordinal >= count)
    return fail(ErrorKind::Device, "there is no device {0}:{1}: the last GPU is {0}:{2}", kind.name,
                ordinal, count - 1);
  return kind.open(ordinal);
}

} // namespace

std::string_view deviceNameOf(BackendKind backend) {
  return backend == BackendKind::Cpu ? "cpu" : kindOf(backend).name;
}

Result<BackendKind> backendOfDevice(std::string_view name) {
  return parseDeviceName(name, BackendKind::Cpu).map([](DeviceName it) { return it.backend; });
}

Result<int> gpuCount(BackendKind backend) { return kindOf(backend).count(); }

Result<Device *> openDevice(std::string_view name, const Target &target) {
  TW_TRY(const DeviceName device, parseDeviceName(name, target.backend));
  if (device.backend == BackendKind::Cpu)
    return openCpuDevice();
  if (!device.isSimulated)
    return openGpu(kindOf(device.backend), device.ordinal);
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
  if (!device && name.backend != BackendKind::Cpu)
    return Failure(device.error())
        .note("to compile without a GPU, name a chip: {}",
              target.backend == BackendKind::CuTile ? "cutile:sm_90"
                                                    : kindOf(name.backend).typicalTarget);
  if (!device)
    return Failure(device.error());
  Target resolved = (*device)->target();
  if (target.backend == BackendKind::CuTile) // Its chips have no suffix.
    return Target::parse(fmt::format("cutile:sm_{}", resolved.nvidia->sm));
  resolved.ptxVersion = target.ptxVersion;
  return Target::parse(resolved.str()); // which checks the option against the chip
}

} // namespace tw::runtime
