// Times with a GPU's events.
#include "runtime/gpu/GpuDevice.h"

namespace tw::runtime {
namespace {

class EventClock final : public DeviceClock {
public:
  explicit EventClock(Device &device) : gpu(gpuOf(device)), device(device) {}

  Result<std::byte *> allocateLike(std::span<const std::byte> host) override {
    const size_t offset = reinterpret_cast<uintptr_t>(host.data()) % kBufferAlignment;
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
    events.resize(std::max(events.size(), marks + 1));
    return gpu.within([&] { return gpu.record(events[marks]).map([&] { ++marks; }); });
  }

  Result<std::vector<double>> takeMarks() override {
    std::vector<double> seconds(std::exchange(marks, 0));
    TW_CHECK(device.synchronize(nullptr));
    TW_CHECK(gpu.within([&]() -> Status {
      for (size_t index = 1; index < seconds.size(); ++index) {
        // From the one before, since a driver's answer may have few digits.
        TW_TRY(const double since, gpu.secondsBetween(events[index - 1], events[index]));
        seconds[index] = seconds[index - 1] + since;
      }
      return {};
    }));
    return seconds;
  }

private:
  const Gpu &gpu;
  Device &device;
  std::vector<Gpu::Memory> blocks;
  std::vector<Gpu::Event> events;
  size_t marks = 0; // how many of them are in use
};

} // namespace

Result<std::unique_ptr<DeviceClock>> openClock(Device &device) {
  if (device.target().backend == BackendKind::Cpu)
    return fail(ErrorKind::Unsupported, "the device {} cannot be timed", device.name());
  return std::make_unique<EventClock>(device);
}

} // namespace tw::runtime
