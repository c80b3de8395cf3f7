// OpenCL wants each argument of a kernel in the way of its type, and only the SPIR-V tells that.
#pragma once

#include "support/Error.h"

#include <map>

namespace tw::opencl {

struct KernelParameter {
  enum class Kind : uint8_t { Value, Pointer, SharedMemory } kind = Kind::Value;
  /// Of a value: how many of the operand's low bytes it takes.
  int bytes = 8;
};

struct SpirvModule {
  /// The parameters of each kernel, by its name.
  std::map<std::string, std::vector<KernelParameter>> kernels;
  /// Whether it has matrix instructions or 2D block loads.
  bool needsDpas = false;
};

Result<SpirvModule> readSpirv(std::string_view bytes);

} // namespace tw::opencl
