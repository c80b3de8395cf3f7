#pragma once

#include "runtime/Device.h"

namespace tw::hip {

/// How many GPUs the HIP runtime sees. An error says why there are none.
Result<int> gpuCount();
Result<runtime::Device *> openGpu(int ordinal);

} // namespace tw::hip
