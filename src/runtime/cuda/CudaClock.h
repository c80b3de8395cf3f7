#pragma once

#include "runtime/Timer.h"
#include "runtime/cuda/Gpu.h"

namespace tw::cuda {

/// For a GPU or the simulator. Any other device is an error.
Result<Gpu> gpuOf(runtime::Device &device);
Result<std::unique_ptr<runtime::DeviceClock>> openClock(runtime::Device &device);

} // namespace tw::cuda
