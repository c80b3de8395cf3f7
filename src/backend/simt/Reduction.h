// Reduces a tile where it lies: first within each thread, then across the lanes of a warp by
// shuffles, then across warps through shared memory.
#pragma once

#include "backend/simt/SharedMemory.h"

namespace tw::simt {

/// Combines the elements along `dims`. The result has `layout` without the digits of `dims`, and
/// all its replicas agree.
Pieces reduce(const Thread &thread, SharedMemory &shared, kernel::Combiner combiner,
              const Pieces &pieces, const Layout &layout, llvm::ArrayRef<int64_t> dims);

} // namespace tw::simt
