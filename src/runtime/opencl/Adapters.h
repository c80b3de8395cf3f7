// The OpenCL devices that can run our SPIR-V, and the chip that each counts as.
#pragma once

#include "runtime/opencl/OpenClDriver.h"
#include "target/Target.h"

namespace tw::opencl {

struct Adapter {
  Handle platform;
  Handle device;
  const IntelChip *chip;
  bool isCpu;
};

/// At least one: those with DPAS, then other GPUs, then CPUs. opencl:N is the one at index N.
const Result<std::vector<Adapter>> &installedAdapters();

} // namespace tw::opencl
