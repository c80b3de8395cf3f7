// A linalg.generic, with the sizes of one call.
#pragma once

#include "reference/Body.h"
#include "reference/Reference.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::reference {

/// Units of CheckOptions::workLimit for keeping one element. A term of a dot is one unit.
inline constexpr double kWorkPerCell = 16;

/// Its loops are renumbered: the result's dimensions come first, and then the reduced loops.
class LoopNest {
public:
  static Result<LoopNest> of(mlir::linalg::GenericOp op, std::span<const int64_t> symbols);

  /// The part of an operand that `part` of the result depends on.
  Grid needOf(mlir::OpOperand &operand, const Grid &part) const;
  double work(const Grid &part) const;
  /// The cells of `part` of the result, in row-major order.
  Result<std::vector<Cell>> evaluate(const Grid &part, const Tensors &tensors,
                                     const Scalars &scalars, const CheckOptions &options) const;

private:
  struct Operand {
    std::vector<int64_t> shape;
    std::vector<LinearIndex> indices;
  };

  /// The least and the greatest that the loops from `firstLoop` on add to `index`.
  std::pair<int64_t, int64_t> reachOf(const LinearIndex &index, size_t firstLoop) const;
  IndexSet needAlong(const LinearIndex &index, int64_t size, const Grid &part) const;
  Status checkBounds() const;
  Grid loopsFor(const Grid &part) const;
  Access accessFor(mlir::Value input, const Grid &loops, const Tensors &tensors) const;
  /// Gives each row of values of `value` to `consume`.
  Status forEachRow(mlir::Value value, const Grid &loops, const Tensors &tensors,
                    const Scalars &scalars,
                    llvm::function_ref<void(std::span<const Cell>)> consume) const;
  Status reduce(const Grid &loops, const Tensors &tensors, const Scalars &scalars,
                const CheckOptions &options, std::span<Cell> cells) const;
  /// The same, but faster, for a dot of finite numbers. False for anything else.
  bool reduceDot(const Grid &loops, const Tensors &tensors, const CheckOptions &options,
                 std::span<Cell> cells) const;

  mutable mlir::linalg::GenericOp op;
  ElementType type = ElementType::F32;
  size_t rank = 0;
  std::vector<size_t> newNumbers; // of the op's loops
  std::vector<int64_t> extents;
  std::vector<Operand> operands;
  /// In a reduction, the body ends in `yield combiner(out, term)`.
  mlir::Operation *combiner = nullptr;
  mlir::Value term;
  /// In a float dot, the block arguments whose product is the term.
  std::optional<std::array<mlir::Value, 2>> factors;
};

} // namespace tw::reference
