// The meaning of each arith and math op, on cells. An op is looked up once and then applied to a
// row of elements at a time.
#pragma once

#include "reference/Cell.h"

#include "mlir/IR/Operation.h"

#include <functional>
#include <optional>
#include <utility>

namespace tw::reference {

using RowOp = std::function<void(const Cell *const *operands, Cell *result, int count)>;

/// Each is empty for an op that it does not know.
RowOp floatOp(mlir::OpResult result);
RowOp integerOp(mlir::OpResult result);
/// Casts, comparisons, selects and constants.
RowOp mixedOp(mlir::OpResult result);

/// An integer type gives a signed one, and index gives i64.
std::optional<ElementType> elementTypeOf(mlir::Type type);
inline int bitsOf(mlir::Type type) {
  return type.isIndex() ? 64 : static_cast<int>(type.getIntOrFloatBitWidth());
}

Real add(const Real &a, const Real &b, const Format &format);
Real multiply(const Real &a, const Real &b, const Format &format);

/// An Integer as the signed or the unsigned number that it stands for.
struct WideInteger {
  __int128 value;
  __int128 low;
  __int128 high;

  static WideInteger of(const Integer &x, int bits, bool isUnsigned);
  Integer wrapped(int bits) const;
};

/// Makes a row op of a function of `Arity` cells.
template <size_t Arity, typename Function>
RowOp rowOp(Function function) {
  return [function](const Cell *const *operands, Cell *result, int count) {
    [&]<size_t... Operand>(std::index_sequence<Operand...>) {
      for (int lane = 0; lane < count; ++lane)
        result[lane] = function(operands[Operand][lane]...);
    }(std::make_index_sequence<Arity>());
  };
}

} // namespace tw::reference
