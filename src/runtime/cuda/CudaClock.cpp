#include "runtime/cuda/CudaClock.h"

namespace tw::cuda {
namespace {

class CudaClock final : public runtime::DeviceClock {
public:
  CudaClock(Gpu gpu, runtime::Device &device)
      : driver(gpu.functions()), gpu(std::move(gpu)), device(device) {}
  CudaClock(const CudaClock &) = delete;
  ~CudaClock() override {
    for (Event event : events)
      std::ignore = gpu.within([&] { return check(driver.eventDestroy(event)); });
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

  Status mark() override {
    return gpu.within([&]() -> Status {
      if (Event added = nullptr; marks == events.size()) {
        TW_CHECK(check(driver.eventCreate(&added, 0)));
        events.push_back(added);
      }
      return check(driver.eventRecord(events[marks++], {}));
    });
  }

  Result<std::vector<double>> takeMarks() override {
    std::vector<double> seconds(std::exchange(marks, 0));
    TW_CHECK(device.synchronize(nullptr));
    TW_CHECK(gpu.within([&]() -> Status {
      for (size_t index = 1; index < seconds.size(); ++index) {
        float milliseconds = 0; // from the one before, since a float has few digits
        TW_CHECK(check(driver.eventElapsedTime(&milliseconds, events[index - 1], events[index])));
        seconds[index] = seconds[index - 1] + milliseconds / 1e3;
      }
      return {};
    }));
    return seconds;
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
  std::vector<Event> events;
  size_t marks = 0; // how many of them are in use
};

} // namespace

Result<Gpu> gpuOf(runtime::Device &device) {
  const NvidiaChip *chip = device.target().nvidia;
  if (chip == nullptr)
    return fail(ErrorKind::Unsupported, "the device {} cannot be timed", device.name());
  const Simulator *simulator = device.gpuOrdinal() ? nullptr : linkedSimulator;
  TW_TRY(const Driver *driver, simulator != nullptr ? &simulator->driver : installedDriver());
  const int ordinal = device.gpuOrdinal().value_or(chip - nvidiaChips().data());
  return Gpu::open(*driver, ordinal, simulator);
}

Result<std::unique_ptr<runtime::DeviceClock>> openClock(runtime::Device &device) {
  TW_TRY(Gpu gpu, gpuOf(device));
  return std::make_unique<CudaClock>(std::move(gpu), device);
}

} // namespace tw::cuda
