// The paths that only a real GPU takes (cubins, pools, arrays on the device), run on the
// simulator's driver table with some of its functions watched.
#include "Fixture.h"

#include "runtime/cuda/CudaDevice.h"

#include <functional>
#include <thread>

namespace tw::test {
namespace {

using namespace cuda;
using testing::ElementsAre;
using testing::HasSubstr;

const Driver &simulated() { return linkedSimulator->driver; }

std::vector<std::string> imagesLoaded;
std::atomic<int> allocations;
std::atomic<int> waits;
std::atomic<int> kernelLaunches;
std::atomic<int> graphLaunches;
std::atomic<int> nodeUpdates;

/// Launches on this stream are kept, not run.
Stream const kCapturing = reinterpret_cast<Stream>(&kernelLaunches);
std::vector<std::function<Code()>> captured;
bool isCaptureOpen = false;

Code launchOrCapture(FunctionHandle kernel, unsigned blocks, unsigned, unsigned, unsigned threads,
                     unsigned, unsigned, unsigned shared, Stream stream, void **parameters,
                     void **) {
  ++kernelLaunches;
  if (stream != kCapturing)
    return simulated().launchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, parameters,
                                    nullptr);
  std::array<uint64_t, 9> values{}; // of scale
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = *static_cast<uint64_t *>(parameters[index]);
  captured.emplace_back([=]() mutable {
    std::vector<void *> copies;
    std::ranges::transform(values, std::back_inserter(copies), [](uint64_t &it) { return &it; });
    return simulated().launchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, nullptr,
                                    copies.data(), nullptr);
  });
  return Code::Success;
}

/// A real driver refuses to allocate while a stream captures, unless the thread has asked to.
bool mayAllocate() {
  CaptureMode mode = CaptureMode::Global;
  simulated().threadExchangeStreamCaptureMode(&mode);
  const bool isRelaxed = mode == CaptureMode::Relaxed;
  simulated().threadExchangeStreamCaptureMode(&mode);
  return isRelaxed || !isCaptureOpen;
}

/// It refuses cubins and Tile bytecode, as an old driver does.
Driver watchedDriver() {
  Driver driver = simulated();
  driver.moduleLoadDataEx = [](ModuleHandle *module, const void *image, auto... options) {
    const std::string_view text = static_cast<const char *>(image);
    const bool isBinary = text == "cubin" || text == "tile";
    imagesLoaded.emplace_back(isBinary ? text : "ptx");
    return isBinary ? Code::InvalidImage : simulated().moduleLoadDataEx(module, image, options...);
  };
  driver.memAlloc = [](DevicePointer *pointer, size_t bytes) {
    ++allocations;
    return mayAllocate() ? simulated().memAlloc(pointer, bytes) : Code::InvalidValue;
  };
  driver.launchKernel = launchOrCapture;
  driver.graphLaunch = [](auto... arguments) {
    ++graphLaunches;
    return simulated().graphLaunch(arguments...);
  };
  driver.graphExecKernelNodeSetParams = [](auto... arguments) {
    ++nodeUpdates;
    return simulated().graphExecKernelNodeSetParams(arguments...);
  };
  driver.streamIsCapturing = [](Stream stream, CaptureStatus *status) {
    *status = stream == kCapturing ? CaptureStatus::Active : CaptureStatus::None;
    return Code::Success;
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

TEST_F(CudaDevice, TakesTheExactChipThenTheFamilyThenPtx) {
  const auto chosen = [&](int deviceSm, const std::vector<std::string> &chips) {
    format::ModuleT module = scaleModule(scaleSignature(), "cuda:sm_75");
    for (const std::string &name : chips)
      module.functions[0]->variants.push_back(scaleVariant(scaleSignature(), "cuda:" + name));
    Gpu other = gpu;
    other.sm = deviceSm;
    const auto onOther = createDevice(other, *bestNvidiaChip(deviceSm));
    return runtime::Executable::load(roundTrip(std::move(module))->functions()[0], *onOther)
        .value()
        ->variant()
        .target.chipName();
  };
  EXPECT_EQ(chosen(100, {"sm_90", "sm_100a", "sm_100f", "sm_100", "sm_103a"}), "sm_100a");
  EXPECT_EQ(chosen(103, {"sm_90", "sm_100a", "sm_100f", "sm_100", "sm_101"}), "sm_100f");
  EXPECT_EQ(chosen(110, {"sm_101a", "sm_103", "sm_100f"}), "sm_101a");
  EXPECT_EQ(chosen(120, {"sm_80", "sm_90", "sm_90a", "sm_100f"}), "sm_90");
  EXPECT_EQ(chosen(130, {"sm_120", "sm_121f", "sm_121a"}), "sm_120"); // which has no record
}

TEST_F(CudaDevice, NamesTheReleaseOfCudaThatItsPtxNeeds) {
  Driver old = driver;
  old.moduleLoadDataEx = [](auto...) { return Code::UnsupportedPtxVersion; };
  const Gpu onOld = Gpu::open(old, gpu.ordinal, nullptr).value();
  EXPECT_THAT(onOld.compile(".version 8.8\n.target sm_86\n").error().str(),
              HasSubstr("PTX 8.8 needs CUDA 12.9 or later, and the driver is for"));
}

TEST_F(CudaDevice, GivesTheDriverTheBytecodeOfTileCodeAndNeverItsPtx) {
  format::ModuleT module = scaleModule(scaleSignature(), "cutile:sm_80");
  module.functions[0]->variants[0]->code = {'c', 'u', 'b', 'i', 'n'};
  module.functions[0]->variants[0]->tile_bytecode = {'t', 'i', 'l', 'e'};
  EXPECT_THAT(outcome(compile(std::move(module))), HasSubstr("cannot load the GPU code"));
  EXPECT_THAT(imagesLoaded, ElementsAre("cubin", "tile"));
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
    return allocations.load();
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

/// Its plan has four launches, of which the last three each write a result from the workspace.
class Graphs : public CudaDevice {
protected:
  struct Arrays {
    std::vector<float> values;
    Gpu::Memory input;
    std::array<Gpu::Memory, 3> outputs;
  };

  static format::ModuleT module() {
    Signature signature = scaleSignature();
    signature.results.resize(3, Parameter(signature.results.front()));
    return scaleModule(signature, "cuda:sm_80", true);
  }

  Arrays arrays(float factor) {
    const std::vector<float> values = scaled(ramp(12), factor);
    return {values, upload(values), {upload(values), upload(values), upload(values)}};
  }

  Status call(const Arrays &arrays, int64_t rows, float factor, void *stream = nullptr) {
    const auto matrixIn = [&](const Gpu::Memory &memory) {
      return Matrix{reinterpret_cast<float *>(memory.get()), {rows, 4}};
    };
    const auto &[first, second, third] = arrays.outputs;
    return callScale(*function, matrixIn(arrays.input), factor,
                     {matrixIn(first), matrixIn(second), matrixIn(third)},
                     {.arraysOnDevice = true, .stream = stream});
  }

  void expectResults(const Arrays &arrays, int64_t rows, float factor) {
    std::vector<float> expected = scaled(scaled(arrays.values, factor), factor);
    expected.resize(rows * 4);
    for (const Gpu::Memory &output : arrays.outputs)
      EXPECT_EQ(download(output, rows * 4), expected);
  }

  /// Gives the single launches, the launches of graphs, and the nodes that were updated.
  std::array<int, 3> check(const Arrays &arrays, int64_t rows, float factor,
                           void *stream = nullptr) {
    kernelLaunches = graphLaunches = nodeUpdates = 0;
    EXPECT_EQ(outcome(call(arrays, rows, factor, stream)), "ok");
    expectResults(arrays, rows, factor);
    return {kernelLaunches, graphLaunches, nodeUpdates};
  }

  const std::unique_ptr<runtime::Executable> function = compile(module()).value();
};

TEST_F(Graphs, ReplaySizesThatKeepComingAndFollowWhatChanges) {
  Arrays some = arrays(1);
  EXPECT_THAT(check(some, 2, 2), ElementsAre(4, 0, 0));
  EXPECT_THAT(check(some, 2, 3), ElementsAre(4, 0, 0));
  EXPECT_THAT(check(some, 2, 4), ElementsAre(0, 1, 0));
  EXPECT_THAT(check(some, 2, 4), ElementsAre(0, 1, 0));
  EXPECT_THAT(check(some, 2, 5), ElementsAre(0, 1, 4));
  Arrays other = arrays(3);
  std::swap(some.outputs[1], other.outputs[1]);
  EXPECT_THAT(check(some, 2, 5), ElementsAre(0, 1, 1));
  EXPECT_THAT(check(some, 2, 6, &other), ElementsAre(4, 0, 0));
  // More rows move the workspace.
  EXPECT_THAT(check(other, 3, 5), ElementsAre(4, 0, 0));
  EXPECT_THAT(check(other, 2, 7), ElementsAre(0, 1, 4));
}

TEST_F(Graphs, ServeConcurrentCalls) {
  const auto callInTurn = [&](float own, void *stream) {
    const Arrays some = arrays(own);
    for (int round = 0; round < 60; ++round) {
      const auto factor = static_cast<float>(round % 5);
      ASSERT_EQ(outcome(call(some, 1 + round % 3, factor, stream)), "ok");
      expectResults(some, 1 + round % 3, factor);
    }
  };
  graphLaunches = 0;
  {
    const std::jthread sameStream(callInTurn, 2, nullptr);
    const std::jthread otherStream(callInTurn, 3, &graphLaunches);
    callInTurn(1, nullptr);
  }
  EXPECT_EQ(graphLaunches, 3 * 60 - 2 * 3 * 2);
}

TEST_F(Graphs, LeaveACapturingStreamItsLaunchesAndTheirWorkspace) {
  const Arrays some = arrays(1);
  const Arrays other = arrays(2);
  graphLaunches = 0;
  isCaptureOpen = true;
  for (int round = 0; round < 4; ++round) {
    captured.clear();
    EXPECT_EQ(outcome(call(some, 2, 3, kCapturing)), "ok");
  }
  const auto firstCall = std::exchange(captured, {});
  EXPECT_EQ(outcome(call(other, 3, 5, kCapturing)), "ok");
  isCaptureOpen = false;
  EXPECT_EQ(graphLaunches, 0);
  ASSERT_EQ(firstCall.size(), 4);

  // The two graphs may run at the same time.
  EXPECT_TRUE(gpu.within([&] {
    for (size_t launch = 0; launch < firstCall.size(); ++launch) {
      EXPECT_EQ(firstCall[launch](), Code::Success);
      EXPECT_EQ(captured[launch](), Code::Success);
    }
    return Status();
  }));
  expectResults(some, 2, 3);
  expectResults(other, 3, 5);
}

TEST_F(CudaDevice, RefusesHostArraysOnACapturingStream) {
  const auto function = compile(scaleModule(scaleSignature(), "cuda:sm_80")).value();
  std::vector<float> buffer = ramp(8);
  EXPECT_THAT(outcome(callScale(*function, {buffer.data(), {1, 4}}, 1,
                                {{buffer.data() + 4, {1, 4}}}, {.stream = kCapturing})),
              HasSubstr("which is being captured"));
}

TEST(Faults, FailOnlyTheCallOnHostArraysThatSetThem) {
  for (const auto &[target, device] :
       {std::pair("cpu", "cpu"), {"cuda:sm_80", "sim"}, {"rocm:gfx90a", "hip"}}) {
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
