// Which of its parameters a kernel writes through. Those are a host function's outputs.
#pragma once

#include "mlir/IR/Value.h"

namespace tw::handwritten {

/// False only if no op writes to the memory that a memref, a pointer or a tensor map stands for.
bool mayBeWritten(mlir::Value parameter);

} // namespace tw::handwritten
