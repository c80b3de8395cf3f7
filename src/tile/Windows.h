// Windows: copy the part of a padded array that a loop's iteration needs into scratch, padding and
// all, so that the tiles below read it with no conditions.
//
// A convolution reads x[2 * i + k - 1] if that is in range. For 4 values of i and 3 of k, the copy
// holds the 9 elements from x[2 * first i - 1] on, each once, and is read as copy[2 * i + k].
//
// A transposed array is copied in the same way, into the order of the others. Its rows may all fall
// in one set of the cache, and the copy uses each line up before it takes the next.
#pragma once

#include "tile/Formulas.h"

namespace tw::tile {

/// Emits the copies for the ranges of `formulas`, and has them read from there. A read whose
/// conditions are not those of a window stays as it is. With `vectorAxis`, this takes the plain
/// reads that are not contiguous along it, and not the padded ones.
Status packWindows(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
                   const TilingPolicy &policy, std::optional<int> vectorAxis, Formulas &formulas);

} // namespace tw::tile
