// The values of constants and globals, which MLIR's verifier takes on trust.
#pragma once

#include "support/Error.h"

#include "mlir/IR/BuiltinAttributeInterfaces.h"

namespace tw::frontend {

/// That all the bytes of `data` are there, in a form that graph::bytesOfConstant reads.
Status checkConstantData(mlir::ElementsAttr data, int64_t elementBytes);

} // namespace tw::frontend
