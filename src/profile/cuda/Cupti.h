// The part of CUPTI 12.6 and later that the profiler uses, declared here so that building needs no
// CUDA headers. Each function takes one struct, which starts with its own size.
//
//   cupti::ConfigImageSize size{.host = host};
//   TW_CHECK(cupti.call(size));               // cuptiProfilerHostGetConfigImageSize
#pragma once

#include "runtime/cuda/CudaDriver.h"

namespace tw::cupti {

/// CUptiResult. It may return others.
enum class Code : int {
  Success = 0,
  HardwareBusy = 26,
  VirtualizedDevice = 33,
  InsufficientPrivileges = 35,
  MultipleSubscribers = 39,
  VirtualizedDevicePrivileges = 40,
};

enum class MetricType : int { Counter = 0, Ratio = 1, Throughput = 2 };
enum class ProfilerType : int { Range = 0 };
enum class RangeMode : int { User = 2 };
enum class ReplayMode : int { User = 3 };

using Host = struct OpaqueHost *;
using Profiler = struct OpaqueProfiler *;

struct Header {
  size_t size = 0; // up to the end of the last member, so without the struct's kPadding
  void *reserved = nullptr;
};

struct Initialize {
  Header header;
};
struct ChipName {
  Header header;
  size_t device;
  const char *name;
};
struct CounterAvailability {
  Header header;
  cuda::Context context;
  size_t bytes;
  uint8_t *image;
};

// The host's side, which needs no GPU.

struct HostInitialize {
  Header header;
  ProfilerType type;
  const char *chip;
  const uint8_t *availability;
  Host host;
};
struct HostDeinitialize {
  Header header;
  Host host;
};
struct BaseMetrics {
  Header header;
  Host host;
  MetricType type;
  const char **names;
  size_t count;
};
struct SubMetrics {
  Header header;
  Host host;
  MetricType type;
  const char *metric;
  size_t count;
  const char **suffixes;
};
struct MetricProperties {
  Header header;
  Host host;
  const char *metric;
  const char *description;
  const char *hardwareUnit;
  const char *dimension;
  MetricType type;
  static constexpr size_t kPadding = 4;
};
struct AddMetrics {
  Header header;
  Host host;
  const char **names;
  size_t count;
};
struct ConfigImageSize {
  Header header;
  Host host;
  size_t bytes;
};
struct ConfigImage {
  Header header;
  Host host;
  size_t bytes;
  uint8_t *image;
};
struct PassCount {
  Header header;
  size_t bytes;
  uint8_t *image;
  size_t passes;
};
struct Evaluate {
  Header header;
  Host host;
  const uint8_t *data;
  size_t bytes;
  size_t range;
  const char **names;
  size_t count;
  double *values;
};

// The GPU's side.

struct Enable {
  Header header;
  cuda::Context context;
  Profiler profiler;
};
struct Disable {
  Header header;
  Profiler profiler;
};
struct DataSize {
  Header header;
  Profiler profiler;
  const char **names;
  size_t count;
  size_t mostRanges;
  uint32_t mostNodes;
  size_t bytes;
};
struct DataInitialize {
  Header header;
  Profiler profiler;
  size_t bytes;
  uint8_t *data;
};
struct SetConfig {
  Header header;
  Profiler profiler;
  size_t imageBytes;
  const uint8_t *image;
  size_t dataBytes;
  uint8_t *data;
  RangeMode rangeMode = RangeMode::User;
  ReplayMode replayMode = ReplayMode::User;
  size_t mostRanges;
  uint16_t levels;
  uint16_t lowestLevel;
  size_t pass;
  uint16_t level;
  static constexpr size_t kPadding = 6;
};
struct Start {
  Header header;
  Profiler profiler;
};
struct Stop {
  Header header;
  Profiler profiler;
  size_t pass;
  size_t level;
  uint8_t isLastPass;
  static constexpr size_t kPadding = 7;
};
struct PushRange {
  Header header;
  Profiler profiler;
  const char *name;
};
struct PopRange {
  Header header;
  Profiler profiler;
};
struct Decode {
  Header header;
  Profiler profiler;
  size_t rangesDropped;
};
struct DataInfo {
  Header header;
  const uint8_t *data;
  size_t bytes;
  size_t ranges;
};
struct RangeInfo {
  Header header;
  const uint8_t *data;
  size_t bytes;
  size_t range;
  const char *delimiter;
  const char *name;
};

/// Each struct, with the function that takes it.
#define TW_CUPTI_FUNCTIONS(X)                                                                      \
  X(Initialize, cuptiProfilerInitialize)                                                           \
  X(ChipName, cuptiDeviceGetChipName)                                                              \
  X(CounterAvailability, cuptiProfilerGetCounterAvailability)                                      \
  X(HostInitialize, cuptiProfilerHostInitialize)                                                   \
  X(HostDeinitialize, cuptiProfilerHostDeinitialize)                                               \
  X(BaseMetrics, cuptiProfilerHostGetBaseMetrics)                                                  \
  X(SubMetrics, cuptiProfilerHostGetSubMetrics)                                                    \
  X(MetricProperties, cuptiProfilerHostGetMetricProperties)                                        \
  X(AddMetrics, cuptiProfilerHostConfigAddMetrics)                                                 \
  X(ConfigImageSize, cuptiProfilerHostGetConfigImageSize)                                          \
  X(ConfigImage, cuptiProfilerHostGetConfigImage)                                                  \
  X(PassCount, cuptiProfilerHostGetNumOfPasses)                                                    \
  X(Evaluate, cuptiProfilerHostEvaluateToGpuValues)                                                \
  X(Enable, cuptiRangeProfilerEnable)                                                              \
  X(Disable, cuptiRangeProfilerDisable)                                                            \
  X(DataSize, cuptiRangeProfilerGetCounterDataSize)                                                \
  X(DataInitialize, cuptiRangeProfilerCounterDataImageInitialize)                                  \
  X(SetConfig, cuptiRangeProfilerSetConfig)                                                        \
  X(Start, cuptiRangeProfilerStart)                                                                \
  X(Stop, cuptiRangeProfilerStop)                                                                  \
  X(PushRange, cuptiRangeProfilerPushRange)                                                        \
  X(PopRange, cuptiRangeProfilerPopRange)                                                          \
  X(Decode, cuptiRangeProfilerDecodeData)                                                          \
  X(DataInfo, cuptiRangeProfilerGetCounterDataInfo)                                                \
  X(RangeInfo, cuptiRangeProfilerCounterDataGetRangeInfo)

template <typename Parameters>
inline constexpr const char *kSymbolOf = nullptr;
#define TW_NAME(Parameters, symbol)                                                                \
  template <>                                                                                      \
  inline constexpr const char *kSymbolOf<Parameters> = #symbol;
TW_CUPTI_FUNCTIONS(TW_NAME)
#undef TW_NAME

template <typename Parameters>
constexpr size_t sizeOf() {
  if constexpr (requires { Parameters::kPadding; })
    return sizeof(Parameters) - Parameters::kPadding;
  return sizeof(Parameters);
}

class Cupti {
public:
  virtual ~Cupti() = default;
  /// Calls the function of that name with the struct that starts with `header`.
  virtual Status invoke(const char *symbol, Header &header) const = 0;

  template <typename Parameters>
  Status call(Parameters &&parameters) const {
    using Plain = std::remove_reference_t<Parameters>;
    parameters.header.size = sizeOf<Plain>();
    return invoke(kSymbolOf<Plain>, parameters.header);
  }
};

/// The one that the process has loaded already, or else the first that is found.
Result<const Cupti *> installed();

} // namespace tw::cupti
