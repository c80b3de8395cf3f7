// From a tile function to a CUDA Tile entry. The two are close, so most ops have one counterpart.
//
// Each program is a tile block. CUDA Tile has no shared memory to offer, so scratch is global
// memory: the entry takes one more pointer, to that of all programs.
#pragma once

#include "backend/Backend.h"
#include "backend/cutile/Module.h"

namespace tw::cutile {

/// Adds the kernel to `module`.
Result<LaunchNeeds> translate(const TiledKernel &kernel, TileModule &module);

} // namespace tw::cutile
