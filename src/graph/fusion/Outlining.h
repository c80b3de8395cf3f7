// From a graph to kernels, and a host function that calls them in order:
//
//   func.func @host(%x: memref<?xf32>, %w1: ..., %w2: ..., %result: memref<?xf32>) {
//     %t = kernel.temporary <"s0", 1536> : memref<?xf32>
//     call @matmul_0(%x, %w1, %t)
//     call @matmul_1(%t, %w2, %result)
//   }
//
// The host function takes the signature's arguments, then its results.
#pragma once

#include "graph/Program.h"
#include "schedule/Schedule.h"

#include "mlir/IR/BuiltinOps.h"

namespace tw::graph {

inline constexpr llvm::StringLiteral kHostFunction = "host";
/// Marks a kernel that only prepares for another: it checks indices, or takes a variance's sample.
inline constexpr llvm::StringLiteral kAuxiliaryAttr = "kernel.serves_another";

/// `cores` is how many programs keep the chip busy. A kernel that would have fewer may be cut up.
/// `schedules` matter only where they fuse producers.
Result<mlir::OwningOpRef<mlir::ModuleOp>> outlineKernels(const Program &program, int64_t cores,
                                                         const ScheduleSet &schedules = {});

} // namespace tw::graph
