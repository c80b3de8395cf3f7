// The matrix unit's instruction, DPAS, and the 2D block loads that feed it, as XeVM's ops.
//
// DPAS multiplies 8 rows by 16 columns, over 32 bytes of depth. Each lane has one column of the
// right operand and of the sums. The left operand is dealt out as it lies in memory, 2 or 4 bytes
// to a lane:
//
//   f16, bf16   lane k has depth k of every row
//   8 bits      lane k has depths 2k and 2k + 1 of every row
//   TF32        lane k has depth k % 8 of the even rows if k < 8, and otherwise of the odd ones
//
// So the sums of one dot, once rounded to 16 bits, are the left operand of the next.
#pragma once

#include "backend/simt/BlockLoads.h"

namespace tw::intel {

/// As Vendor::matrixInstructions and Vendor::multiply.
std::vector<simt::MatrixInstruction> dpasFor(const simt::MatrixTypes &types);
Pieces emitDpas(simt::CodeBuilder &builder, const simt::MatrixInstruction &instruction,
                const simt::Words &lhs, const simt::Words &rhs, const Pieces &accumulator);

const simt::BlockLoads &blockLoads2d();

/// Must come before any of the above emits an op.
void loadXeVM(mlir::MLIRContext *context);
/// Turns XeVM's ops into calls of the builtins of Intel's OpenCL extensions.
mlir::LogicalResult lowerXeVM(mlir::Operation *module);

} // namespace tw::intel
