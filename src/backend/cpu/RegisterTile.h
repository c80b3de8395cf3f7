// The grid of accumulators that a dot keeps in registers.
#pragma once

#include "target/Target.h"

namespace tw::cpu {

struct RegisterTile {
  int64_t rows = 1;
  int64_t vectors = 1;
  double cycles = 0; // for one step along the depth, of the whole product
};

/// For a product as below.
double cyclesOf(const RegisterTile &tile, int64_t height, int64_t width, bool isAlongDepth);
bool fitsRegisters(const RegisterTile &tile, const CpuChip &chip);

/// For a product of `height` rows of `width` vectors. With `isAlongDepth` the vectors lie along the
/// depth, and `width` counts columns.
RegisterTile chooseRegisterTile(const CpuChip &chip, int64_t height, int64_t width,
                                bool isAlongDepth);

} // namespace tw::cpu
