// The instructions behind tile.word_dot.
//
//   bytes     vpdpbusd (VNNI); sdot, udot and usdot (ARM)
//   shorts    vpdpwssd (VNNI), or else vpmaddwd and an add
//   bfloats   vdpbf16ps, which takes subnormal factors and sums for zero
#pragma once

#include "backend/PieceLowering.h"
#include "target/Target.h"
#include "tile/Tiling.h"

namespace tw::cpu {

/// Subnormals are to be kept, unless the user has asked for dots of less precision.
tile::WordDots wordDotsOf(const CpuChip &chip, bool mayFlush);

/// A vector of words, and what they hold.
struct WordVector {
  mlir::Value words;
  mlir::Type element;
};

/// Adds to each lane of `sums` the products of the elements in that lane of `a` and `b`.
mlir::Value multiplyWords(mlir::ImplicitLocOpBuilder &builder, const CpuChip &chip, WordVector a,
                          WordVector b, mlir::Value sums);

} // namespace tw::cpu
