// The one graph builder, which every front end but linalg's calls. Broadcasting, type promotion,
// shape inference and their errors live here. This header needs no MLIR.
//
//   Builder builder("dense");
//   TW_TRY(Value x, builder.argument({.name = "x", .shape = {builder.symbol("batch"), 768}}));
//   TW_TRY(Value w, builder.argument({.name = "w", .shape = {768, 10}}));
//   TW_TRY(Value y, builder.matmul(x, w));                                   // (batch, 10)
//   TW_TRY(y, builder.elementwise("maximum", {y, builder.literalInteger(0)}));
//   TW_CHECK(builder.result(y));
//   TW_TRY(Program program, std::move(builder).finish());
//
// Answers are NumPy's, and types are those of the array API standard (docs/numerics.md). Axes may
// be negative. Only the constant size 1 broadcasts: where two sizes must agree and a symbol leaves
// that open, their equality becomes a constraint that is checked at each call.
// A call that fails leaves the builder usable.
#pragma once

#include "graph/Program.h"
#include "support/ArrayView.h"

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tw::graph {

struct Node;
class Emitter;

/// An array or a weak scalar in a graph. It is cheap to copy, and valid while its builder lives.
class Value {
public:
  Value() = default;
  explicit Value(const Node *node) : target(node) {}

  /// A weak scalar has the type that it takes when it meets no array: f64, i64, u64 or bool.
  ElementType type() const;
  const Shape &shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  /// Like a Python number, a weak scalar takes the type of the array that it meets.
  bool isWeak() const;

  const Node *operator->() const { return target; }
  bool operator==(const Value &) const = default;

private:
  const Node *target = nullptr;
};

struct ElementwiseFunction {
  std::string_view name; // as in the array API standard
  int arity;
};

/// Every function that Builder::elementwise() knows.
std::vector<ElementwiseFunction> elementwiseFunctions();
/// Every name that Builder::reduce() knows: sum, prod, max, min, mean, any and all.
std::vector<std::string_view> reductionNames();
/// The type of an operation on two arrays. There is none for u64 with a signed integer.
Result<ElementType> promoteTypes(ElementType a, ElementType b);

struct ReduceOptions {
  /// All of them, if not given.
  std::optional<std::vector<int64_t>> axes;
  bool keepDims = false;
  /// The type that the input is cast to, and that the result has (`dtype=` of sum and prod).
  std::optional<ElementType> type;
};

class Builder {
public:
  explicit Builder(std::string functionName,
                   std::shared_ptr<mlir::MLIRContext> context = createContext());
  Builder(Builder &&) noexcept;
  Builder &operator=(Builder &&) noexcept;
  ~Builder();

  /// The place in the user's file that the ops and errors from now on carry.
  void setLocation(SourceLocation location);

  /// The symbol with this name, which is added if it is new. By finish(), it must stand alone as a
  /// size or a stride of some argument.
  SizeExpr symbol(std::string_view name);
  std::span<const std::string> symbolNames() const;

  /// Adds the next argument. Empty strides mean row-major. With `isScalar` it is a weak f64 whose
  /// value comes with each call.
  Result<Value> argument(Parameter parameter);
  /// Adds the next result. `layout` gives its name, strides (empty for row-major) and alignment.
  Status result(Value value, Parameter layout = {});
  /// Values stay readable afterwards, but nothing more can be built.
  Result<Program> finish() &&;

  /// Weak scalars whose values are known now. Integers are kept exactly.
  Value literalFloat(double value);
  Value literalInteger(int64_t value);
  Value literalUnsigned(uint64_t value);
  Value literalBool(bool value);
  /// A size as a weak integer.
  Value size(const SizeExpr &size);

  /// Data, in any layout. It is copied once, and never folded.
  Value constant(const ArrayView &array);
  /// Data in row-major order, rounded to the float type `type`.
  Result<Value> constant(std::span<const double> values, const Shape &shape, ElementType type);
  /// `value`, which has no dimensions, repeated over `shape`.
  Result<Value> full(const Shape &shape, Value value, std::optional<ElementType> type = {});
  /// Gives an array, even for a weak scalar. Floats saturate in an integer type, and NaN becomes 0.
  Result<Value> astype(Value x, ElementType type);

  /// Dimension d of the result is dimension axes[d] of x.
  Result<Value> permute(Value x, std::span<const int64_t> axes);
  /// One size may be -1.
  Result<Value> reshape(Value x, const Shape &shape);
  Result<Value> broadcastTo(Value x, const Shape &shape);

  /// A function of elementwiseFunctions(). It is weak if all its operands are.
  Result<Value> elementwise(std::string_view name, std::span<const Value> operands);
  Result<Value> elementwise(std::string_view name, std::initializer_list<Value> operands) {
    return elementwise(name, std::span(operands.begin(), operands.size()));
  }
  /// x * Phi(x), with the exact Phi from erf.
  Result<Value> gelu(Value x);
  /// A reduction of reductionNames().
  Result<Value> reduce(std::string_view name, Value x, const ReduceOptions &options = {});
  /// NumPy's `a @ b`: leading dimensions broadcast, and an operand may be a vector.
  Result<Value> matmul(Value a, Value b);

private:
  std::unique_ptr<Emitter> emitter;
};

} // namespace tw::graph
