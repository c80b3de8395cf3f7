#include "backend/cpu/Shuffles.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tw::cpu {

int64_t widthOf(Value vector) { return cast<VectorType>(vector.getType()).getNumElements(); }

Value shuffle(ImplicitLocOpBuilder &builder, Value a, Value b, int64_t width,
              llvm::function_ref<int64_t(int64_t)> pick) {
  auto lanes = llvm::map_to_vector(llvm::seq(width),
                                   [&](int64_t lane) { return static_cast<int32_t>(pick(lane)); });
  return LLVM::ShuffleVectorOp::create(builder, a, b, lanes);
}

Pieces transposeSquare(ImplicitLocOpBuilder &builder, Pieces rows) {
  // Each round swaps one bit of the row number with the same bit of the lane number.
  const auto width = static_cast<int64_t>(rows.size());
  for (int64_t bit = width / 2; bit > 0; bit /= 2)
    for (int64_t row = 0; row < width; ++row) {
      if ((row & bit) != 0)
        continue;
      const Value low = rows[row];
      const Value high = rows[row + bit];
      auto pick = [&](int64_t lane) { return (lane & bit) == 0 ? lane : width + lane - bit; };
      rows[row] = shuffle(builder, low, high, width, pick);
      rows[row + bit] =
          shuffle(builder, low, high, width, [&](int64_t lane) { return pick(lane) + bit; });
    }
  return rows;
}

Value reduceEach(ImplicitLocOpBuilder &builder, kernel::Combiner combiner, Pieces vectors) {
  auto halve = [&](Value a, Value b, int64_t width) {
    const Value even = shuffle(builder, a, b, width, [](int64_t lane) { return 2 * lane; });
    const Value odd = shuffle(builder, a, b, width, [](int64_t lane) { return 2 * lane + 1; });
    return kernel::combine(builder, builder.getLoc(), combiner, even, odd);
  };
  for (int64_t lanesEach = widthOf(vectors.front()); lanesEach > 1 || vectors.size() > 1;
       lanesEach /= 2) {
    const int64_t width = widthOf(vectors.front());
    Pieces next;
    if (vectors.size() == 1)
      next.push_back(halve(vectors[0], vectors[0], width / 2));
    for (size_t pair = 0; pair + 1 < vectors.size(); pair += 2)
      next.push_back(lanesEach > 1 ? halve(vectors[pair], vectors[pair + 1], width)
                                   : shuffle(builder, vectors[pair], vectors[pair + 1], 2 * width,
                                             [](int64_t lane) { return lane; }));
    vectors = std::move(next);
  }
  return vectors.front();
}

} // namespace tw::cpu
