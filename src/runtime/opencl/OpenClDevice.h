#pragma once

#include "runtime/Device.h"

namespace tw::opencl {

/// How many devices can run code for xe. An error says why there are none.
Result<int> gpuCount();
Result<runtime::Device *> openGpu(int ordinal);

} // namespace tw::opencl
