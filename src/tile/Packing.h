// Packing: copy the part of a matmul operand that a loop's iteration needs into scratch, laid out
// in the order in which the tiles below will read it.
//
// For B[k, j] and tiles of 16 columns, that is one panel for each 16 columns, each panel holding
// its rows back to back: packed[j / 16][k][j % 16]. The register kernel then reads one stream.
// What is packed is the factor as it is multiplied, so 16-bit floats are widened on the way.
//
// A constant is not copied. The compiler stores all of it in that layout: see PackedConstant.h.
#pragma once

#include "tile/Words.h"

namespace tw::tile {

struct PackRequest {
  const kernel::Contraction &dot;
  Packed operand;
  int vectorAxis;
  /// The tiles' size along the operand's own outer axis, if every tile below starts at a multiple
  /// of it. Otherwise the operand becomes one panel.
  std::optional<int64_t> panelWidth;
  /// Whether to store the factor, and not what it is a widening of.
  bool isWidened = false;
  /// Set if the tiles below take words.
  std::optional<WordForm> words;
  /// The tiles' size along each outer axis.
  llvm::SmallVector<int64_t> tiles;
};

/// Scratch has a fixed size, so the range of an axis that is packed needs a bound.
Status checkBounded(const Axis &axis, const Range &range);
/// Fails if the copy of `what` takes more scratch than there is.
Status checkFits(std::string_view what, int64_t bytes, int64_t maxBytes);

/// Emits the copy for the ranges of `formulas`, and has them read from it.
Status packOperand(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
                   const TilingPolicy &policy, const PackRequest &request, Formulas &formulas);

} // namespace tw::tile
