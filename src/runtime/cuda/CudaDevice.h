#pragma once

#include "runtime/Device.h"
#include "runtime/cuda/Gpu.h"

namespace tw::cuda {

Result<runtime::Device *> openGpu(int ordinal);
Result<runtime::Device *> openSimulator(const NvidiaChip &chip);

/// A device on any driver, which does best with code for `chip`. It must outlive what it loads.
std::unique_ptr<runtime::Device> createDevice(Gpu gpu, const NvidiaChip &chip);

} // namespace tw::cuda
