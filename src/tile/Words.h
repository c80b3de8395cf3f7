// Dots of narrow factors, a 32-bit word at a time.
//
// CPUs multiply 2 or 4 neighbours along the depth and add their products in one instruction. Once
// each such group is a word, the dot has the shape of an f32 dot of a half or a quarter the depth:
//
//   tile.dot of 6x4 and 4x16 i8    becomes    tile.word_dot of 6x1 and 1x16 words
//
// Packing stores the words, so the register kernel only loads them. Where a back end has no
// instruction for a pair of byte types, they are widened to 16 bits first.
#pragma once

#include "tile/Formulas.h"

namespace tw::tile {

/// What the words of a kernel's dot hold.
struct WordForm {
  mlir::Type lhs;
  mlir::Type rhs;

  int64_t group() const { return 32 / lhs.getIntOrFloatBitWidth(); }
};

/// Nothing, unless the kernel is a contraction of factors that one of `offered` multiplies exactly.
std::optional<WordForm> wordFormOf(const kernel::Kernel &kernel, const WordDots &offered);

/// A factor's words for the tile of `formulas`, which has two dimensions.
mlir::Value wordsOf(IndexBuilder &builder, Formulas formulas, mlir::Value factor, int depth,
                    const WordForm &form);

/// The same tile, with the depth counted in the words of a packed array.
Formulas inWords(IndexBuilder &builder, const Formulas &formulas, const Array &packed, int depth);

} // namespace tw::tile
