#pragma once

#include "graph/GraphDialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#include "graph/KernelDialect.h.inc"
#include "graph/KernelEnums.h.inc"
#define GET_OP_CLASSES
#include "graph/KernelOps.h.inc"

namespace tw::kernel {

/// On an arith.maxnumf: where an operand is NaN, either may be the result.
inline constexpr llvm::StringLiteral kEitherIfNanAttr = "kernel.either_if_nan";
/// On a math.exp: its operand is at most 0, or NaN, or else the result does not matter.
inline constexpr llvm::StringLiteral kNotPositiveAttr = "kernel.not_positive";

/// The combiner that `op` applies, if it is one.
std::optional<Combiner> combinerOf(mlir::Operation *op);
/// Joins two scalars, vectors or tensors.
mlir::Value combine(mlir::OpBuilder &builder, mlir::Location loc, Combiner combiner, mlir::Value a,
                    mlir::Value b);
/// The scalar that changes nothing when it is combined with another.
mlir::TypedAttr identityOf(Combiner combiner, mlir::Type elementType);

} // namespace tw::kernel
