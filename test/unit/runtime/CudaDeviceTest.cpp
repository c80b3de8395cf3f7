// The paths that only a real GPU takes (cubins, pools, arrays on the device), run on the
// simulator's driver table with some of its functions watched.
#include "Fixture.h"

#include "runtime/cuda/CudaDevice.h"

#include <thread>

namespace tw::test {
namespace {

using namespace cuda;
using testing::ElementsAre;
using testing::HasSubstr;

const Driver &simulated() { return linkedSimulator->driver; }

std::vector<std::string> imagesLoaded;
int allocations = 0;
int waits = 0;

/// It refuses cubins, as an old driver does.
Driver watchedDriver() {
  Driver driver = simulated();
  driver.moduleLoadDataEx = [](ModuleHandle *module, const void *image, auto... options) {
    const bool isCubin = std::string_view(static_cast<const char *>(image)) == "cubin";
    imagesLoaded.emplace_back(isCubin ? "cubin" : "ptx");
    return isCubin ? Code::InvalidImage : simulated().moduleLoadDataEx(module, image, options...);
  };
  driver.memAlloc = [](DevicePointer *pointer, size_t bytes) {
    ++allocations;
    return simulated().memAlloc(pointer, bytes);
  };
  driver.streamSynchronize = [](Stream stream) {
    ++waits;
    return simulated().streamSynchronize(stream);
  };
  return driver;
}

class CudaDevice : public testing::Test {
protected:
  Result<std::unique_ptr<runtime::Executable>> compile(format::ModuleT stored) {
    imagesLoaded.clear();
    return runtime::Executable::load(roundTrip(std::move(stored))->functions()[0], *device);
  }

  Gpu::Memory upload(const std::vector<float> &values) {
    Gpu::Memory memory;
    EXPECT_TRUE(gpu.within([&] {
      memory = gpu.allocate(values.size() * 4).value();
      return gpu.upload(memory.get(), values.data(), values.size() * 4, {});
    }));
    return memory;
  }

  std::vector<float> download(const Gpu::Memory &memory, size_t count) {
    std::vector<float> values(count);
    EXPECT_TRUE(
        gpu.within([&] { return gpu.download(values.data(), memory.get(), count * 4, {}); }));
    return values;
  }

  const NvidiaChip &chip = *bestNvidiaChip(86);
  const Driver driver = watchedDriver();
  const Gpu gpu = Gpu::open(driver, &chip - nvidiaChips().data(), nullptr).value();
  const std::unique_ptr<runtime::Device> device = createDevice(gpu, chip);
};

TEST_F(CudaDevice, TriesTheCubinOnlyWhereItFits) {
  const auto imagesFor = [&](std::string_view target) {
    format::ModuleT module = scaleModule(scaleSignature(), target);
    module.functions[0]->variants[0]->code = {'c', 'u', 'b', 'i', 'n'};
    EXPECT_EQ(outcome(compile(std::move(module))), "ok");
    return imagesLoaded;
  };
  EXPECT_THAT(imagesFor("cuda:sm_80"), ElementsAre("cubin", "ptx"));
  EXPECT_THAT(imagesFor("cuda:sm_75"), ElementsAre("ptx"));
  EXPECT_THAT(outcome(compile(scaleModule(scaleSignature(), "cuda:sm_90"))),
              HasSubstr("compile it for cuda:sm_86"));
}

TEST_F(CudaDevice, PassesOverAVariantThatNeedsTooMuchSharedMemory) {
  const auto chosen = [&](int64_t sharedBytes) {
    format::ModuleT module = scaleModule(scaleSignature(), "cuda:sm_75");
    auto &best =
        module.functions[0]->variants.emplace_back(scaleVariant(scaleSignature(), "cuda:sm_80"));
    best->steps[0]->alternatives[0]->launches[0]->scratch_bytes = sharedBytes;
    const auto function = compile(std::move(module)).value();
    std::vector<float> buffer = ramp(8);
    EXPECT_TRUE(callScale(*function, {buffer.data(), {1, 4}}, 1, {{buffer.data() + 4, {1, 4}}}));
    return function->variant().target.nvidia->sm;
  };
  EXPECT_EQ(chosen(96 << 10), 80);
  EXPECT_EQ(chosen(160 << 10), 75);
}

TEST_F(CudaDevice, KeepsAWorkspaceForEachStreamAndCopiesNothing) {
  const auto function = compile(scaleModule(scaleSignature(), "cuda:sm_80", true)).value();
  const Gpu::Memory input = upload(ramp(12));
  const Gpu::Memory output = upload(ramp(12));
  const auto allocationsOfCall = [&](int64_t rows, runtime::CallOptions options) {
    options.arraysOnDevice = true;
    allocations = 0;
    EXPECT_TRUE(callScale(*function, {reinterpret_cast<float *>(input.get()), {rows, 4}}, 2,
                          {{reinterpret_cast<float *>(output.get()), {rows, 4}}}, options));
    return allocations;
  };
  EXPECT_EQ(allocationsOfCall(2, {}), 1);
  EXPECT_EQ(allocationsOfCall(1, {}), 0);
  EXPECT_EQ(allocationsOfCall(3, {}), 1);
  EXPECT_EQ(allocationsOfCall(3, {.stream = &allocations}), 1);
  const Gpu::Memory lent = upload(ramp(12));
  EXPECT_EQ(allocationsOfCall(3, {.allocate = [&](size_t) { return lent.get(); }}), 0);
  EXPECT_EQ(download(lent, 12), scaled(ramp(12), 2));
  EXPECT_EQ(download(output, 12), scaled(scaled(ramp(12), 2), 2));
}

TEST_F(CudaDevice, CopiesStridedAndOverlappingArraysOnTheDevice) {
  const auto function = compile(scaleModule(scaleSignature(), "cuda:sm_80")).value();
  const auto viewsOf = [](float *data) {
    return std::pair(Matrix{data + 1, {20, 30}, {1, 20}}, Matrix{data + 1300, {20, 30}, {-64, 2}});
  };
  std::vector<float> before = ramp(1400);
  const Gpu::Memory memory = upload(before);
  const auto [x, y] = viewsOf(reinterpret_cast<float *>(memory.get()));
  ASSERT_EQ(outcome(callScale(*function, x, 2, {y}, {.arraysOnDevice = true})), "ok");
  std::vector<float> after = download(memory, before.size());
  EXPECT_EQ(viewsOf(after.data()).second.values(),
            scaled(viewsOf(before.data()).first.values(), 2));
}

TEST_F(CudaDevice, CopiesElementsThatAreNotAligned) {
  const auto function = compile(scaleModule(scaleSignature(), "cuda:sm_80")).value();
  std::vector<float> shifted(5);
  std::memcpy(reinterpret_cast<char *>(shifted.data()) + 1, ramp(4).data(), 16);
  const Gpu::Memory input = upload(shifted);
  const Gpu::Memory output = upload(ramp(4));
  ASSERT_TRUE(callScale(*function, {reinterpret_cast<float *>(input.get() + 1), {2, 2}}, 2,
                        {{reinterpret_cast<float *>(output.get()), {2, 2}}},
                        {.arraysOnDevice = true}));
  EXPECT_EQ(download(output, 4), scaled(ramp(4), 2));
}

TEST_F(CudaDevice, ReportsTheFaultOfAQueuedCallLaterAndOnce) {
  auto function = compile(refusingModule("cuda:sm_80")).value();
  const Gpu::Memory input = upload({1});
  const Gpu::Memory output = upload({1});
  const auto call = [&](double factor, void *stream = nullptr) {
    return outcome(callScale(*function, {reinterpret_cast<float *>(input.get()), {1, 1}}, factor,
                             {{reinterpret_cast<float *>(output.get()), {1, 1}}},
                             {.arraysOnDevice = true, .stream = stream}));
  };
  waits = 0;
  EXPECT_EQ(call(1), "ok");
  EXPECT_EQ(call(-kBias, &waits), "ok");
  EXPECT_EQ(waits, 0);
  EXPECT_EQ(outcome(device->synchronize(&waits)), "ok");
  EXPECT_THAT(call(-kBias), HasSubstr("error: refused\nnote: an earlier call"));
  EXPECT_EQ(call(-kBias), "ok");

  EXPECT_EQ(call(1), "ok");
  function.reset();
  EXPECT_EQ(outcome(device->synchronize(nullptr)), "error: refused");
  EXPECT_EQ(outcome(device->synchronize(nullptr)), "ok");
}

TEST(Faults, FailOnlyTheCallOnHostArraysThatSetThem) {
  for (const auto &[target, device] : {std::pair("cpu", "cpu"), {"cuda:sm_80", "sim"}}) {
    const auto function = load(refusingModule(target), device).value();
    const auto callInTurn = [&](int firstRound) {
      for (int round = firstRound; round < 300; ++round) {
        const bool isBad = round % 3 == 0;
        std::vector<float> buffer(8, 1);
        ASSERT_EQ(outcome(callScale(*function, {buffer.data(), {1, 1}}, isBad ? 1 : -kBias,
                                    {{buffer.data() + 4, {1, 1}}})),
                  isBad ? "error: refused" : "ok");
      }
    };
    const std::jthread other(callInTurn, 1);
    callInTurn(0);
  }
}

TEST(SimDevice, CatchesAnOverrunOfOneElement) {
  format::ModuleT module = scaleModule(scaleSignature(), "cuda:sm_80");
  auto &launch = *module.functions[0]->variants[0]->steps[0]->alternatives[0]->launches[0];
  launch.operands[4]->size = (kColumns + 1).str();
  std::vector<float> buffer = ramp(64);
  const Status status = callScale(*load(std::move(module), "sim").value(), {buffer.data(), {1, 3}},
                                  1, {{buffer.data() + 32, {1, 3}}});
  ASSERT_FALSE(status);
  EXPECT_EQ(status.error().kind, ErrorKind::Simulation);
}

} // namespace
} // namespace tw::test
