// Rearranging lanes between vector registers. Widths are powers of two.
#pragma once

#include "backend/PieceLowering.h"

namespace tw::cpu {

int64_t widthOf(mlir::Value vector);

/// The vector whose lane i is lane `pick(i)` of `a` and `b` laid end to end.
mlir::Value shuffle(mlir::ImplicitLocOpBuilder &builder, mlir::Value a, mlir::Value b,
                    int64_t width, llvm::function_ref<int64_t(int64_t)> pick);

/// `count` lanes in a row of `a` and `b` laid end to end.
mlir::Value lanesFrom(mlir::ImplicitLocOpBuilder &builder, mlir::Value a, mlir::Value b,
                      int64_t first, int64_t count);

/// The vector of words that `parts` make: 2 or 4 vectors of narrow elements. With `isLaneByLane` a
/// word has an element of each part. Otherwise the parts are laid end to end.
mlir::Value joinIntoWords(mlir::ImplicitLocOpBuilder &builder, Pieces parts, bool isLaneByLane);

/// Transposes n vectors of n lanes, in n log n shuffles.
Pieces transposeSquare(mlir::ImplicitLocOpBuilder &builder, Pieces rows);

/// Combines the vectors lane by lane, as a tree.
mlir::Value combineAll(mlir::ImplicitLocOpBuilder &builder, kernel::Combiner combiner,
                       Pieces vectors);

/// The vector whose lane i combines lanes 0 to i of `vector`.
mlir::Value scanLanes(mlir::ImplicitLocOpBuilder &builder, kernel::Combiner combiner,
                      mlir::Value vector, mlir::Value identity);

/// The vector whose lane i combines all lanes of `vectors[i]`. They are reduced together, so that
/// each shuffle serves two of them.
mlir::Value reduceEach(mlir::ImplicitLocOpBuilder &builder, kernel::Combiner combiner,
                       Pieces vectors);

} // namespace tw::cpu
