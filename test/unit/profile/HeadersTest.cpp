// Compares our declarations of CUPTI, and our occupancy, with NVIDIA's headers.
#include "profile/cuda/Cores.h"
#include "profile/cuda/Cupti.h"

#include <gtest/gtest.h>

#if __has_include(<cupti_range_profiler.h>) && __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

namespace tw::cupti {
namespace {

template <typename Parameters>
constexpr size_t kSizeOfParameter = 0;
template <typename Parameters>
constexpr size_t kSizeOfParameter<CUptiResult(Parameters *)> = sizeof(Parameters);

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define TW_FIELD(ours, theirs)                                                                     \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)) << #theirs;                            \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(Theirs::theirs)) << #theirs;
#define TW_STRUCT(ours, theirs, fields)                                                            \
  do {                                                                                             \
    using Ours = ours;                                                                             \
    using Theirs = theirs;                                                                         \
    EXPECT_EQ(sizeOf<Ours>(), theirs##_STRUCT_SIZE) << #theirs;                                    \
    TW_FIELD(header.size, structSize)                                                              \
    fields                                                                                         \
  } while (false)
#define TW_FUNCTION(ours, symbol) EXPECT_EQ(sizeof(ours), kSizeOfParameter<decltype(symbol)>);

TEST(Cupti, HasTheStructsOfTheHeaders) {
  TW_CUPTI_FUNCTIONS(TW_FUNCTION);
  TW_STRUCT(Initialize, CUpti_Profiler_Initialize_Params, );
  TW_STRUCT(ChipName, CUpti_Device_GetChipName_Params,
            TW_FIELD(device, deviceIndex) TW_FIELD(name, pChipName));
  TW_STRUCT(CounterAvailability, CUpti_Profiler_GetCounterAvailability_Params,
            TW_FIELD(context, ctx) TW_FIELD(bytes, counterAvailabilityImageSize)
                TW_FIELD(image, pCounterAvailabilityImage));
  TW_STRUCT(HostInitialize, CUpti_Profiler_Host_Initialize_Params,
            TW_FIELD(type, profilerType) TW_FIELD(chip, pChipName)
                TW_FIELD(availability, pCounterAvailabilityImage) TW_FIELD(host, pHostObject));
  TW_STRUCT(HostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params, TW_FIELD(host, pHostObject));
  TW_STRUCT(BaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(type, metricType) TW_FIELD(names, ppMetricNames)
                TW_FIELD(count, numMetrics));
  TW_STRUCT(SubMetrics, CUpti_Profiler_Host_GetSubMetrics_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(type, metricType) TW_FIELD(metric, pMetricName)
                TW_FIELD(count, numOfSubmetrics) TW_FIELD(suffixes, ppSubMetrics));
  TW_STRUCT(MetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(metric, pMetricName)
                TW_FIELD(description, pDescription));
  TW_STRUCT(AddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(names, ppMetricNames) TW_FIELD(count, numMetrics));
  TW_STRUCT(ConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(bytes, configImageSize));
  TW_STRUCT(ConfigImage, CUpti_Profiler_Host_GetConfigImage_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(bytes, configImageSize)
                TW_FIELD(image, pConfigImage));
  TW_STRUCT(PassCount, CUpti_Profiler_Host_GetNumOfPasses_Params,
            TW_FIELD(bytes, configImageSize) TW_FIELD(image, pConfigImage)
                TW_FIELD(passes, numOfPasses));
  TW_STRUCT(Evaluate, CUpti_Profiler_Host_EvaluateToGpuValues_Params,
            TW_FIELD(host, pHostObject) TW_FIELD(data, pCounterDataImage)
                TW_FIELD(bytes, counterDataImageSize) TW_FIELD(range, rangeIndex)
                    TW_FIELD(names, ppMetricNames) TW_FIELD(count, numMetrics)
                        TW_FIELD(values, pMetricValues));
  TW_STRUCT(Enable, CUpti_RangeProfiler_Enable_Params,
            TW_FIELD(context, ctx) TW_FIELD(profiler, pRangeProfilerObject));
  TW_STRUCT(Disable, CUpti_RangeProfiler_Disable_Params, TW_FIELD(profiler, pRangeProfilerObject));
  TW_STRUCT(DataSize, CUpti_RangeProfiler_GetCounterDataSize_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(names, pMetricNames)
                TW_FIELD(count, numMetrics) TW_FIELD(mostRanges, maxNumOfRanges)
                    TW_FIELD(mostNodes, maxNumRangeTreeNodes) TW_FIELD(bytes, counterDataSize));
  TW_STRUCT(DataInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(bytes, counterDataSize)
                TW_FIELD(data, pCounterData));
  TW_STRUCT(SetConfig, CUpti_RangeProfiler_SetConfig_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(imageBytes, configSize)
                TW_FIELD(image, pConfig) TW_FIELD(dataBytes, counterDataImageSize)
                    TW_FIELD(data, pCounterDataImage) TW_FIELD(rangeMode, range)
                        TW_FIELD(replayMode, replayMode) TW_FIELD(mostRanges, maxRangesPerPass)
                            TW_FIELD(levels, numNestingLevels)
                                TW_FIELD(lowestLevel, minNestingLevel) TW_FIELD(pass, passIndex)
                                    TW_FIELD(level, targetNestingLevel));
  TW_STRUCT(Start, CUpti_RangeProfiler_Start_Params, TW_FIELD(profiler, pRangeProfilerObject));
  TW_STRUCT(Stop, CUpti_RangeProfiler_Stop_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(isLastPass, isAllPassSubmitted));
  TW_STRUCT(PushRange, CUpti_RangeProfiler_PushRange_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(name, pRangeName));
  TW_STRUCT(PopRange, CUpti_RangeProfiler_PopRange_Params,
            TW_FIELD(profiler, pRangeProfilerObject));
  TW_STRUCT(Decode, CUpti_RangeProfiler_DecodeData_Params,
            TW_FIELD(profiler, pRangeProfilerObject) TW_FIELD(rangesDropped, numOfRangeDropped));
  TW_STRUCT(DataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params,
            TW_FIELD(data, pCounterDataImage) TW_FIELD(bytes, counterDataImageSize)
                TW_FIELD(ranges, numTotalRanges));
  TW_STRUCT(RangeInfo, CUpti_RangeProfiler_CounterData_GetRangeInfo_Params,
            TW_FIELD(data, pCounterDataImage) TW_FIELD(bytes, counterDataImageSize)
                TW_FIELD(range, rangeIndex) TW_FIELD(delimiter, rangeDelimiter)
                    TW_FIELD(name, rangeName));
}
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)

TEST(Cupti, HasTheConstantsOfTheHeaders) {
  const auto same = [](auto ours, int theirs) { EXPECT_EQ(static_cast<int>(ours), theirs); };
  same(Code::Success, CUPTI_SUCCESS);
  same(Code::HardwareBusy, CUPTI_ERROR_HARDWARE_BUSY);
  same(Code::VirtualizedDevice, CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED);
  same(Code::InsufficientPrivileges, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
  same(Code::MultipleSubscribers, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  same(Code::VirtualizedDevicePrivileges, CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES);
  same(MetricType::Counter, CUPTI_METRIC_TYPE_COUNTER);
  same(MetricType::Ratio, CUPTI_METRIC_TYPE_RATIO);
  same(MetricType::Throughput, CUPTI_METRIC_TYPE_THROUGHPUT);
  same(ProfilerType::Range, CUPTI_PROFILER_TYPE_RANGE_PROFILER);
  same(RangeMode::User, CUPTI_UserRange);
  same(ReplayMode::User, CUPTI_UserReplay);
}

int blocksByNvidia(const profile::Resources &block, const NvidiaChip &chip, int mostWarps) {
  cudaOccDeviceProp device;
  device.computeMajor = chip.sm / 10;
  device.computeMinor = chip.sm % 10;
  device.maxThreadsPerBlock = chip.limits.maxThreadsPerGroup;
  device.maxThreadsPerMultiprocessor = 32 * mostWarps;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.numSms = 1;
  device.sharedMemPerBlock = cuda::kDefaultSharedBytes;
  device.sharedMemPerBlockOptin = chip.limits.sharedBytesPerGroup;
  device.sharedMemPerMultiprocessor = chip.limits.sharedBytesPerCore;
  device.reservedSharedMemPerBlock = chip.sm >= 80 ? 1024 : 0;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = block.threads;
  kernel.numRegs = block.registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = block.sharedBytes;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                    block.threads, block.sharedBytes),
            CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor;
}

TEST(Occupancy, IsThatOfNvidiasCalculator) {
  for (const NvidiaChip &chip : nvidiaChips())
    if (const profile::CoreRecord *core = profile::coreRecordOf(chip))
      for (const int threads : {32, 96, 128, 384, 1024})
        for (const int registers : {16, 41, 64, 168, 255})
          for (const int sharedBytes : {0, 5000, 32768, 60000}) {
            const profile::Resources block{registers, threads, sharedBytes};
            EXPECT_DOUBLE_EQ(occupancyOf(block, chip),
                             blocksByNvidia(block, chip, core->mostWarps) * threads / 32.0 /
                                 core->mostWarps)
                << chip.name << " " << threads << " " << registers << " " << sharedBytes;
          }
}

} // namespace
} // namespace tw::cupti

#else

TEST(Cupti, HasTheStructsOfTheHeaders) { GTEST_SKIP() << "CUPTI's headers were not found"; }

#endif
