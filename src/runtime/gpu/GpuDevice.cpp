#include "runtime/gpu/GpuDevice.h"

#include "runtime/DeviceNames.h"
#include "runtime/gpu/GpuVariant.h"

namespace tw::runtime {

std::string GpuDevice::name() const {
  return gpuOrdinal() ? fmt::format("{}:{}", deviceNameOf(best.backend), gpu().ordinal) : "sim";
}

std::optional<int> GpuDevice::gpuOrdinal() const {
  return gpu().isSimulated() ? std::nullopt : std::optional(gpu().ordinal);
}

Status GpuDevice::synchronize(void *stream) {
  return gpu().within([&] { return finish(stream); });
}

Status GpuDevice::finish(Gpu::Stream stream) {
  TW_CHECK(gpu().synchronize(stream));
  return faults.take(queueOf(stream));
}

std::unique_ptr<GpuVariant> GpuDevice::createVariant(const Variant &variant) {
  return std::make_unique<GpuVariant>(variant, *this);
}

Result<std::unique_ptr<LoadedVariant>> GpuDevice::load(const Variant &variant) {
  std::unique_ptr<GpuVariant> loaded = createVariant(variant);
  TW_CHECK(gpu().within([&] { return loaded->load(); }));
  return loaded;
}

Result<Device *> openOnce(const void *driver, int ordinal,
                          const std::function<Result<std::unique_ptr<Device>>()> &open) {
  static std::mutex mutex;
  static auto &devices = *new std::map<std::pair<const void *, int>, std::unique_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Device> &device = devices[{driver, ordinal}];
  if (!device) {
    TW_TRY(device, open());
  }
  return device.get();
}

} // namespace tw::runtime
