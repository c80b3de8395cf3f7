#include "runtime/cuda/CudaClock.h"

#include "runtime/cuda/Gpu.h"

namespace tw::cuda {
namespace {

class CudaClock final : public runtime::DeviceClock {
public:
  CudaClock(const Driver &driver, Gpu gpu, runtime::Device &device)
      : driver(driver), gpu(std::move(gpu)), device(device) {}
  CudaClock(const CudaClock &) = delete;
  ~CudaClock() override {
    for (Event event : {start, end})
      if (event != nullptr)
        std::ignore = gpu.within([&] { return check(driver.eventDestroy(event)); });
  }

  Status createEvents() {
    return gpu.within([&]() -> Status {
      TW_CHECK(check(driver.eventCreate(&start, 0)));
      return check(driver.eventCreate(&end, 0));
    });
  }

  Result<std::byte *> allocateLike(std::span<const std::byte> host) override {
    const size_t offset = reinterpret_cast<uintptr_t>(host.data()) % runtime::kBufferAlignment;
    TW_CHECK(gpu.within([&]() -> Status {
      TW_TRY(blocks.emplace_back(), gpu.allocate(offset + host.size()));
      return {};
    }));
    return blocks.back().get() + offset;
  }

  Status upload(std::byte *to, std::span<const std::byte> from) override {
    TW_CHECK(gpu.within([&] { return gpu.upload(to, from.data(), from.size(), {}); }));
    return device.synchronize(nullptr);
  }

  Status download(std::span<std::byte> to, const std::byte *from) override {
    TW_CHECK(gpu.within([&] { return gpu.download(to.data(), from, to.size(), {}); }));
    return device.synchronize(nullptr);
  }

  Result<double> time(const std::function<Status()> &queue) override {
    float milliseconds = 0;
    TW_CHECK(gpu.within([&]() -> Status {
      TW_CHECK(check(driver.eventRecord(start, {})));
      TW_CHECK(queue());
      TW_CHECK(check(driver.eventRecord(end, {})));
      TW_CHECK(device.synchronize(nullptr));
      return check(driver.eventElapsedTime(&milliseconds, start, end));
    }));
    return milliseconds / 1e3;
  }

private:
  Status check(Code code) const {
    if (code != Code::Success)
      return fail(ErrorKind::Device, "cannot time the GPU: {}", describe(driver, code));
    return {};
  }

  const Driver &driver;
  const Gpu gpu;
  runtime::Device &device;
  std::vector<Gpu::Memory> blocks;
  Event start = nullptr;
  Event end = nullptr;
};

} // namespace

Result<std::unique_ptr<runtime::DeviceClock>> openClock(runtime::Device &device) {
  const NvidiaChip *chip = device.target().nvidia;
  if (chip == nullptr)
    return fail(ErrorKind::Unsupported, "the device {} cannot be timed", device.name());
  const Simulator *simulator = device.gpuOrdinal() ? nullptr : linkedSimulator;
  TW_TRY(const Driver *driver, simulator != nullptr ? &simulator->driver : installedDriver());
  const int ordinal = device.gpuOrdinal().value_or(chip - nvidiaChips().data());
  TW_TRY(Gpu gpu, Gpu::open(*driver, ordinal, simulator));
  auto clock = std::make_unique<CudaClock>(*driver, std::move(gpu), device);
  TW_CHECK(clock->createEvents());
  return clock;
}

} // namespace tw::cuda
