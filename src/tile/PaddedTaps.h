// At the top and the bottom of an image, whole rows of a convolution's window lie in the padding.
// Zeros times weights that are known to be finite add nothing, so the loop leaves those rows out.
// On an image of 7 x 7 that is a tenth of the work.
#pragma once

#include "tile/Loops.h"

namespace tw::tile {

/// `ranges` are those of one tile of the outer axes. Gives them without the padded taps of `axis`.
Ranges withoutPaddedTaps(IndexBuilder &builder, const kernel::Kernel &kernel, Ranges ranges,
                         int axis);

} // namespace tw::tile
