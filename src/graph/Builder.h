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

#include "graph/OperatorOptions.h"
#include "graph/Program.h"
#include "support/ArrayView.h"

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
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

using Values = std::vector<Value>;
/// One entry of NumPy's `x[...]`. A SizeExpr is an integer, and a Value an array of them.
using Subscript = std::variant<Slice, SizeExpr, Value, NewAxis, Ellipsis>;
using Subscripts = std::vector<Subscript>;

struct NormOptions {
  Axes axes;
  Value epsilon;
  std::optional<Value> weight;
  std::optional<Value> bias;
};

struct AttentionOptions {
  /// It broadcasts to (..., heads, queries, keys). A bool is true where a query sees a key, and a
  /// float is added to the scores.
  std::optional<Value> mask;
  /// If given, query i sees only the keys j <= i + causalOffset.
  std::optional<Value> causalOffset;
  /// 1 / sqrt(features), if not given.
  std::optional<Value> scale;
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
/// The type of an operation on an array and a weak scalar.
ElementType promoteWithWeak(ElementType array, ElementType weak);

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
  /// Makes a call fail with `message` and the current place, if any of `condition` is true.
  Status refuseIf(Value condition, const std::string &message);
  /// `size` in the symbols that remain after the constraints so far.
  SizeExpr resolve(const SizeExpr &size) const;
  /// Adds a constraint that is checked at each call. It fails if that can never hold.
  Status require(const Guard &guard);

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
  /// The same, but large row-major data is borrowed, at any alignment. It must not change while
  /// `owner` lives, which is as long as the context.
  Value constant(const ArrayView &array, std::shared_ptr<const void> owner);
  /// Data in row-major order, rounded to the float type `type`.
  Result<Value> constant(std::span<const double> values, const Shape &shape, ElementType type);
  /// `value`, which has no dimensions, repeated over `shape`.
  Result<Value> full(const Shape &shape, Value value, std::optional<ElementType> type = {});
  /// Gives an array, even for a weak scalar. Floats saturate in an integer type, and NaN becomes 0.
  Result<Value> astype(Value x, ElementType type);
  /// The same bits in another type of the same size. Neither is bool.
  Result<Value> bitcast(Value x, ElementType type);

  Result<Value> arange(const SizeExpr &start, const SizeExpr &stop, int64_t step, ElementType type);
  Result<Value> arangeOfFloats(double start, double stop, double step, ElementType type);
  Result<Value> linspace(Value start, Value stop, const SizeExpr &count, bool hasEndpoint,
                         ElementType type);
  Result<Value> eye(const SizeExpr &rows, const SizeExpr &columns, const SizeExpr &diagonal,
                    ElementType type);
  /// tril or triu.
  Result<Value> triangle(Value x, bool isLower, const SizeExpr &diagonal);
  Result<Values> meshgrid(const Values &vectors, bool swapsFirstTwo);

  /// Dimension d of the result is dimension axes[d] of x.
  Result<Value> permute(Value x, std::span<const int64_t> axes);
  Result<Value> moveAxes(Value x, const Axes &sources, const Axes &destinations);
  Result<Value> matrixTranspose(Value x);
  /// One size may be -1.
  Result<Value> reshape(Value x, const Shape &shape);
  /// `axes` are those of the result.
  Result<Value> expandDims(Value x, const Axes &axes);
  Result<Value> squeeze(Value x, const Axes &axes);
  Result<Value> broadcastTo(Value x, const Shape &shape);
  Result<Values> broadcastArrays(const Values &arrays);

  // Where an operator's axis is optional, it works on the flattened array without one.
  // A negative index counts from the end. One out of range is an error, if need be at the call.

  /// NumPy's `x[subscripts]`, but for masks.
  Result<Value> index(Value x, const Subscripts &subscripts);
  Result<Value> slice(Value x, int64_t axis, const Slice &range);
  /// The `count` elements at start, start + step, ... Nothing is clamped: they must all exist.
  Result<Value> sliceExactly(Value x, int64_t axis, const SizeExpr &start, const SizeExpr &count,
                             int64_t step);
  /// Into `count` equal parts.
  Result<Values> split(Value x, int64_t axis, int64_t count);
  Result<Value> flip(Value x, const std::optional<Axes> &axes);
  Result<Value> take(Value x, Value indices, std::optional<int64_t> axis);
  Result<Value> takeAlongAxis(Value x, Value indices, std::optional<int64_t> axis);
  /// `indices` into an axis of `size`, as i64 and counted from the front. One that is out of range
  /// is an error of the function `name`.
  Result<Value> checkedIndices(std::string_view name, Value indices, int64_t axis,
                               const SizeExpr &size);
  /// `x` with `updates` in the places that takeAlongAxis() reads. Of those that meet in one place
  /// the last wins, unless a `reduction` ("sum", "prod", "max" or "min") joins them and `x`.
  Result<Value> putAlongAxis(Value x, Value indices, Value updates, int64_t axis,
                             std::optional<std::string_view> reduction = {});

  Result<Value> concat(const Values &arrays, std::optional<int64_t> axis);
  Result<Value> stack(const Values &arrays, int64_t axis);
  Result<Value> roll(Value x, const Shape &shifts, const std::optional<Axes> &axes);
  Result<Value> tile(Value x, const Shape &counts);
  /// There is one count, or a constant for each element.
  Result<Value> repeat(Value x, const Shape &counts, std::optional<int64_t> axis);
  Result<Value> pad(Value x, const std::vector<Margins> &margins, Value value);
  /// `mode` is NumPy's "edge", "wrap", "reflect" or "symmetric".
  Result<Value> padWithElements(Value x, const std::vector<Margins> &margins,
                                std::string_view mode);

  /// A function of elementwiseFunctions(). It is weak if all its operands are.
  Result<Value> elementwise(std::string_view name, std::span<const Value> operands);
  Result<Value> elementwise(std::string_view name, std::initializer_list<Value> operands) {
    return elementwise(name, std::span(operands.begin(), operands.size()));
  }

  /// A reduction of reductionNames().
  Result<Value> reduce(std::string_view name, Value x, const ReduceOptions &options = {});
  /// The sum of squares is divided by the count less `correction`.
  Result<Value> variance(Value x, const ReduceOptions &options, double correction);
  Result<Value> standardDeviation(Value x, const ReduceOptions &options, double correction);
  Result<Value> vectorNorm(Value x, double order, const ReduceOptions &options);
  Result<Value> countNonzero(Value x, const ReduceOptions &options);
  /// The index of the first "max" or "min", or of the first NaN.
  Result<Value> positionOf(std::string_view extreme, Value x, std::optional<int64_t> axis,
                           bool keepDims);
  /// The running "sum" or "prod".
  Result<Value> cumulative(std::string_view name, Value x, const ScanOptions &options);
  Result<Value> diff(Value x, int64_t axis, int64_t order, std::optional<Value> before,
                     std::optional<Value> after);
  /// Where each of `values` would go in the vector `sorted`.
  Result<Value> searchSorted(Value sorted, Value values, bool afterEqual);
  Result<Value> isIn(Value x, Value candidates);
  /// The positions of the first `count` elements in sorted order. NaN is the greatest, and equal
  /// elements keep their order.
  Result<Value> sortedPositions(Value x, int64_t axis, const SizeExpr &count, bool descends);
  /// The elements in that order.
  Result<Value> sort(Value x, int64_t axis, bool descends);

  /// NumPy's `a @ b`: leading dimensions broadcast, and an operand may be a vector. The factors are
  /// converted to `type`, as for an i32 product of i8 matrices.
  Result<Value> matmul(Value a, Value b, std::optional<ElementType> type = {});
  Result<Value> tensordot(Value a, Value b, const Axes &axesOfA, const Axes &axesOfB);
  Result<Value> vecdot(Value a, Value b, int64_t axis);
  Result<Value> outer(Value a, Value b);
  Result<Value> cross(Value a, Value b, int64_t axis);
  /// Of the last two dimensions.
  Result<Value> diagonal(Value x, const SizeExpr &offset);
  Result<Value> einsum(std::string_view equation, const Values &operands);

  /// x * Phi(x), with the exact Phi from erf.
  Result<Value> gelu(Value x);
  /// "relu", "sigmoid", "silu", "gelu" or "gelu_tanh".
  Result<Value> activation(std::string_view name, Value x);
  Result<Value> softmax(Value x, const Axes &axes, bool givesLogarithm);
  Result<Value> layerNorm(Value x, const NormOptions &options);
  Result<Value> rmsNorm(Value x, const NormOptions &options);
  /// Each is (..., heads, length, features), and the leading dimensions broadcast. `k` and `v` may
  /// have fewer heads, each for a run of query heads. A query that sees no key gives zeros.
  Result<Value> attention(Value q, Value k, Value v, const AttentionOptions &options = {});
  /// Over any number of spatial axes. The weights are (filters, channels / groups, window...), or
  /// with the channels last (window..., channels / groups, filters). `type` is as for matmul().
  Result<Value> convolution(Value image, Value weights, std::optional<Value> bias,
                            const SizeExpr &groups, const WindowOptions &options,
                            std::optional<ElementType> type = {});
  /// Adds each element of the image, times the weights, to its window of the result. The weights
  /// are (channels, filters / groups, window...). The channels come first, and the margins are cut
  /// off the result: a negative one extends it.
  Result<Value> transposedConvolution(Value image, Value weights, int64_t groups,
                                      const WindowOptions &options);
  Result<Value> maxPool(Value image, const Shape &window, const WindowOptions &options);
  /// What sticks out beyond the padding never counts.
  Result<Value> averagePool(Value image, const Shape &window, const WindowOptions &options,
                            bool countsPadding);

private:
  std::unique_ptr<Emitter> emitter;
};

} // namespace tw::graph
