#pragma once

#include "runtime/Device.h"
#include "runtime/cuda/Gpu.h"

namespace tw::cuda {

/// How many GPUs the driver sees. An error says why there are none.
Result<int> gpuCount();
Result<runtime::Device *> openGpu(int ordinal);
Result<runtime::Device *> openSimulator(const NvidiaChip &chip);

/// For a cuda device or the simulator.
const Gpu &nvidiaGpuOf(runtime::Device &device);

/// A device on any driver, which does best with code for `chip`. It must outlive what it loads.
std::unique_ptr<runtime::Device> createDevice(Gpu gpu, const NvidiaChip &chip);

} // namespace tw::cuda
