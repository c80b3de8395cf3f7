#include "backend/cpu/Shuffles.h"

#include "graph/Expr.h"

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

namespace {

/// Seen as two rows, swaps the row's number with one bit of the lane's number.
std::pair<Value, Value> exchange(ImplicitLocOpBuilder &builder, Value low, Value high,
                                 int64_t bit) {
  const int64_t width = widthOf(low);
  auto pick = [&](int64_t lane) { return (lane & bit) == 0 ? lane : width + lane - bit; };
  return {shuffle(builder, low, high, width, pick),
          shuffle(builder, low, high, width, [&](int64_t lane) { return pick(lane) + bit; })};
}

} // namespace

Value lanesFrom(ImplicitLocOpBuilder &builder, Value a, Value b, int64_t first, int64_t count) {
  return shuffle(builder, a, b, count, [&](int64_t lane) { return first + lane; });
}

Value joinIntoWords(ImplicitLocOpBuilder &builder, Pieces parts, bool isLaneByLane) {
  const int64_t words = widthOf(parts.front());
  for (int64_t run = 1; parts.size() > 1; run *= 2) {
    const int64_t width = widthOf(parts.front());
    auto pick = [&](int64_t lane) {
      return isLaneByLane ? lane / run % 2 * width + lane / (2 * run) * run + lane % run : lane;
    };
    Pieces joined;
    for (size_t pair = 0; pair < parts.size(); pair += 2)
      joined.push_back(shuffle(builder, parts[pair], parts[pair + 1], 2 * width, pick));
    parts = std::move(joined);
  }
  return LLVM::BitcastOp::create(builder, VectorType::get(words, builder.getI32Type()),
                                 parts.front());
}

Pieces transposeSquare(ImplicitLocOpBuilder &builder, Pieces rows) {
  for (int64_t bit = std::ssize(rows) / 2; bit > 0; bit /= 2)
    for (int64_t row = 0; row < std::ssize(rows); ++row)
      if ((row & bit) == 0)
        std::tie(rows[row], rows[row + bit]) = exchange(builder, rows[row], rows[row + bit], bit);
  return rows;
}

Value combineAll(ImplicitLocOpBuilder &builder, kernel::Combiner combiner, Pieces vectors) {
  // Passing NaN on costs x86 two more instructions at each step. One comparison sees it in two
  // terms.
  const bool isMax = combiner == kernel::Combiner::Max;
  const bool tracksNan = (isMax || combiner == kernel::Combiner::Min) && vectors.size() > 2 &&
                         isa<FloatType>(getElementTypeOrSelf(vectors.front()));
  Value hasNan;
  for (size_t next = 0; tracksNan && next < vectors.size(); next += 2) {
    const Value pair = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, vectors[next],
                                             vectors[std::min(next + 1, vectors.size() - 1)]);
    hasNan = hasNan ? arith::OrIOp::create(builder, hasNan, pair) : pair;
  }
  for (size_t next = 0; next + 1 < vectors.size(); next += 2) {
    const graph::Expr a(builder, vectors[next]);
    const graph::Expr b(builder, vectors[next + 1]);
    vectors.push_back(
        tracksNan ? select(isMax ? a > b : a < b, a, b).value()
                  : kernel::combine(builder, builder.getLoc(), combiner, a.value(), b.value()));
  }
  if (!tracksNan)
    return vectors.back();
  return select({builder, hasNan}, std::numeric_limits<double>::quiet_NaN(),
                graph::Expr(builder, vectors.back()))
      .value();
}

Value scanLanes(ImplicitLocOpBuilder &builder, kernel::Combiner combiner, Value vector,
                Value identity) {
  // The upper half of each group takes the last lane of the lower one.
  const int64_t width = widthOf(vector);
  for (int64_t bit = 1; bit < width; bit *= 2) {
    const Value earlier = shuffle(builder, vector, identity, width, [&](int64_t lane) {
      return (lane & bit) == 0 ? width + lane : (lane & ~(bit - 1)) - 1;
    });
    vector = kernel::combine(builder, builder.getLoc(), combiner, earlier, vector);
  }
  return vector;
}

Value reduceEach(ImplicitLocOpBuilder &builder, kernel::Combiner combiner, Pieces vectors) {
  auto combine = [&](Value a, Value b) {
    return kernel::combine(builder, builder.getLoc(), combiner, a, b);
  };
  const int64_t count = std::ssize(vectors);
  const int64_t width = widthOf(vectors.front());
  for (int64_t bit = 1; bit < count; bit *= 2) {
    Pieces next;
    for (size_t pair = 0; pair < vectors.size(); pair += 2)
      next.push_back(
          bit < width
              ? std::apply(combine, exchange(builder, vectors[pair], vectors[pair + 1], bit))
              : lanesFrom(builder, vectors[pair], vectors[pair + 1], 0, 2 * bit));
    vectors = std::move(next);
  }
  Value result = vectors.front();
  for (int64_t half = width / 2; half >= count; half /= 2)
    result = combine(lanesFrom(builder, result, result, 0, half),
                     lanesFrom(builder, result, result, half, half));
  return result;
}

} // namespace tw::cpu
