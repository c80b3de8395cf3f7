#pragma once

#include "backend/cutile/Emitter.h"
#include "tile/TileDialect.h"

namespace tw::cutile {

/// CUDA Tile multiplies matrices of floats and of bytes. Other integers take a loop over the depth.
Id emitDot(Emitter &emitter, tile::DotOp dot);

} // namespace tw::cutile
