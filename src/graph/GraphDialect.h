// A graph is one func.func on tensors. After its front end it holds only:
//
//   linalg.generic   with one result. Its input maps are linear, and its output map lists the
//                    parallel loops, each once. With reduction loops, its body ends in
//                    `yield combine(out, x)`, where x does not depend on `out`.
//                    Each loop indexes some dimension by itself, if only that of a tensor.empty
//                    that gives a window its shape.
//   tensor.extract   in a body, of a tensor from outside it. An index out of range gives zero.
//   linalg.fill, tensor.empty, and the ops of Graph.td
//   arith.constant   a tensor of data, or a scalar
//   scalar arith and math ops, which the bodies may capture
//
// Integers are signless: the ops say how they are read, and the Signature says what users see.
#pragma once

#include "support/ElementType.h"
#include "support/SizeExpr.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tw {
llvm::hash_code hash_value(const Shape &sizes); // NOLINT(readability-identifier-naming)
} // namespace tw

#include "graph/GraphDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "graph/GraphAttrs.h.inc"
#define GET_OP_CLASSES
#include "graph/GraphOps.h.inc"

namespace tw::graph {

/// Bool is i1.
mlir::Type mlirTypeOf(ElementType type, mlir::MLIRContext *context);
mlir::RankedTensorType tensorType(const Shape &shape, mlir::Type elementType);
/// The shape of a tensor made by tensorType(); empty for a scalar.
Shape shapeOf(mlir::Type type);
/// The bytes that one element takes in memory.
int64_t storageBytes(mlir::Type elementType);
/// The elements of a dense or dense_resource attribute as they lie in memory, in row-major order.
std::vector<uint8_t> bytesOfConstant(mlir::ElementsAttr constant);

} // namespace tw::graph
