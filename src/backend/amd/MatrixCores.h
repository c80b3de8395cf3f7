// MFMA and WMMA, in their 16 x 16 shapes.
//
// The hardware gives a lane one column of the sums and a few rows. Here it computes the transposed
// product, with the operands swapped, so that a lane has one row and neighbouring columns. Those
// can be stored as a vector, and are a left operand for the next dot as they are. On CDNA, for f16:
//
//   lhs           registers: k1 k2 k4     lanes: r1 r2 r4 r8 k8 k16
//   rhs           registers: k1 k2 k4     lanes: c1 c2 c4 c8 k8 k16
//   accumulator   registers: c1 c2        lanes: r1 r2 r4 r8 c4 c8
//
// The order of the terms along the depth is free, if both operands agree. So a lane takes 16
// neighbouring bytes, which is one read of shared memory, for as many instructions as they feed.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::amd {

/// As those of simt::Vendor.
std::vector<simt::MatrixInstruction> matrixInstructions(const AmdChip &chip,
                                                        const simt::MatrixTypes &types);
Pieces multiply(simt::CodeBuilder &builder, const AmdChip &chip,
                const simt::MatrixInstruction &instruction, const simt::Words &lhs,
                const simt::Words &rhs, const Pieces &accumulator);

} // namespace tw::amd
