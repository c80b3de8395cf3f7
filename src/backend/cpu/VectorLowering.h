// VectorLowering: turn a tile function into a loop over its programs, on vector registers.
//
// A tile is cut along its last dimension into vectors, and every op on it is fully unrolled, so a
// 6x16 dot with 8 lanes is the register kernel: 2 loads, 6 broadcasts and 12 multiply-adds. All
// blocking is the schedule's. All tiles of a function have the same number of lanes, which its
// widest element type sets, so that casts need no shuffles.
#pragma once

#include "support/Error.h"
#include "target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::cpu {

/// Replaces `function` by an llvm.func with the ABI of ModuleFormat.fbs. Gives its scratch bytes.
Result<int64_t> lowerToVectors(mlir::func::FuncOp function, const CpuChip &chip);

} // namespace tw::cpu
