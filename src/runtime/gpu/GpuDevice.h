// What the devices of all vendors share. A vendor adds its name and its chips.
#pragma once

#include "runtime/Timer.h"
#include "runtime/gpu/FaultWords.h"

namespace tw::runtime {

class GpuVariant;

class GpuDevice : public Device {
public:
  std::string name() const override;
  std::optional<int> gpuOrdinal() const override;
  Target target() const override { return best; }
  Status synchronize(void *stream) override;
  Result<std::unique_ptr<LoadedVariant>> load(const Variant &variant) override;

  const Gpu &gpu() const { return *opened; }

protected:
  /// It does best with code for `target`.
  GpuDevice(std::unique_ptr<Gpu> gpu, const Target &target)
      : opened(std::move(gpu)), best(target) {}

  virtual std::unique_ptr<GpuVariant> createVariant(const Variant &variant);

private:
  friend class GpuVariant;

  /// Waits for a stream, and reports what the calls that were queued on it found.
  Status finish(Gpu::Stream stream);

  const std::unique_ptr<const Gpu> opened;
  const Target best;
  StreamPools pools;
  StridedCopier copier{*opened};
  FaultWords faults{*opened};
};

/// Opens each device of each driver once. It is never closed, as calls may go on during exit.
Result<Device *> openOnce(const void *driver, int ordinal,
                          const std::function<Result<std::unique_ptr<Device>>()> &open);

/// For any device but the CPU.
inline const Gpu &gpuOf(Device &device) { return static_cast<GpuDevice &>(device).gpu(); }
/// The CPU has none, which is an error.
Result<std::unique_ptr<DeviceClock>> openClock(Device &device);

} // namespace tw::runtime
