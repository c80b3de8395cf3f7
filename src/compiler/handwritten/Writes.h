// What a kernel does with its parameters. Those that it writes through are a host function's
// outputs, and those whose addresses it lets out may be used by any later kernel.
#pragma once

#include "mlir/IR/Value.h"

namespace tw::handwritten {

/// False only if no op writes to the memory that a memref, a pointer or a tensor map stands for.
bool mayBeWritten(mlir::Value parameter);
/// False only if the address cannot outlast the kernel, as an integer or in memory.
bool mayEscape(mlir::Value parameter);

} // namespace tw::handwritten
