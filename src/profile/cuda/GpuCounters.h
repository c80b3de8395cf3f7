// Counts with CUPTI's range profiler. Each kernel is a range, and the whole call is made again for
// each pass that the metrics need. A call starts from its arguments, so nothing has to be restored.
#pragma once

#include "profile/cuda/Metrics.h"
#include "runtime/Device.h"

namespace tw::profile {

/// These can be listed and checked, but reading them needs a GPU.
std::unique_ptr<CounterSource> gpuCounters(const NvidiaChip &chip);
std::unique_ptr<CounterSource> gpuCounters(runtime::Device &gpu);

/// For each kernel, a value for each name. `context` is current, and is that of the subject.
Result<std::vector<std::vector<double>>> countRanges(const cupti::Cupti &cupti,
                                                     cuda::Context context, const Metrics &metrics,
                                                     std::span<const char *> names,
                                                     const Subject &subject);

} // namespace tw::profile
