// The state of a Builder, and the few ways in which its operators write IR.
#pragma once

#include "graph/Builder.h"
#include "graph/Expr.h"
#include "graph/builder/Symbols.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/APSInt.h"

#include <deque>

namespace tw::graph {

struct Node {
  /// A tensor, or a scalar if the value is weak.
  mlir::Value ir;
  ElementType type;
  Shape shape;
  bool isWeak;
};

std::optional<llvm::APSInt> integerLiteralOf(Value value);

/// How a loop nest reads a value.
struct Operand {
  static constexpr int kBroadcast = -1;

  Value value;
  /// The type that the body sees.
  ElementType type;
  /// For each dimension the loop that walks it, or kBroadcast.
  std::vector<int> loops;
  /// In place of `loops`, where an index is a sum of several.
  std::vector<mlir::AffineExpr> indices;
};

/// The indices start, start + step, ... along one dimension.
struct Range {
  SizeExpr start;
  SizeExpr count;
  int64_t step = 1;

  bool operator==(const Range &) const = default;
};

std::vector<Range> wholeRanges(const Shape &shape);

class Emitter {
public:
  /// Gets an element of each operand, and in a reduction the running result after them.
  using Body = llvm::function_ref<Expr(std::span<const Expr>)>;

  Emitter(std::string functionName, std::shared_ptr<mlir::MLIRContext> context);

  void setLocation(SourceLocation location);
  template <typename... Args>
  Failure error(ErrorKind kind, fmt::format_string<Args...> format, Args &&...args) const {
    return fail(kind, format, std::forward<Args>(args)...).at(place);
  }
  /// Gives an error from elsewhere the current place.
  template <typename T>
  Result<T> located(Result<T> result) const {
    return result ? std::move(result) : Result<T>(Failure(std::move(result.error())).at(place));
  }
  std::string str(const SizeExpr &size) const { return size.str(symbols.names()); }
  std::string str(const Shape &shape) const { return formatShape(shape, symbols.names()); }

  /// Its shape, in the symbols that remain after the constraints so far.
  Shape shapeOf(Value value) const { return symbols.resolve(value.shape()); }
  /// Checks a shape that comes from a user.
  Status checkShape(const Shape &shape);
  /// Checks that the operand of the function `name` has at least `rank` dimensions.
  Status checkRank(std::string_view name, Value value, int64_t rank) const;
  /// Checks that a weak `value` can take the type `type`.
  Status checkFits(Value value, ElementType type) const;
  /// `axes` of `value`, counted from the front. Each may appear once.
  Result<std::vector<int>> normalizeAxes(std::span<const int64_t> axes, Value value) const;
  Result<int> normalizeAxis(int64_t axis, Value value) const;
  Result<std::vector<int>> axesOrAll(const std::optional<Axes> &axes, Value value) const;

  mlir::Type mlirType(ElementType type) const;
  Value wrap(mlir::Value ir, ElementType type);
  /// A weak value as a scalar of `type`.
  Expr scalar(Value weak, ElementType type);
  /// A weak value as an array of its own type. An array stays as it is.
  Value array(Value value);
  Value fill(const Shape &shape, ElementType type, Expr scalar);
  /// An array that has only a shape.
  Value empty(const Shape &shape, ElementType type);
  mlir::Value sizeValue(const SizeExpr &size);
  /// The array in which each element is its own index along `dim`.
  Value positions(const Shape &shape, int dim, ElementType type = ElementType::I64);
  /// The ranges must lie within `x`, unless there is a padding.
  Value slice(Value x, std::span<const Range> ranges, mlir::TypedAttr padding = {});
  /// Makes a call fail with `message` and the current place, if `condition` is true.
  void refuse(Value condition, const std::string &message);

  /// The array whose elements `body` gives. Its dimensions are the loops.
  Value map(const Shape &shape, ElementType type, std::span<const Operand> operands, Body body);
  /// Updates `initial`, whose dimensions are the first loops, along `reducedLoops` more loops.
  Value reduce(Value initial, int reducedLoops, std::span<const Operand> operands, Body body);

  /// In a body: the index of a loop, or 0 for Operand::kBroadcast. It is good only for extract().
  Expr loopIndex(int loop);
  /// In a body: the index of a loop, as an i64.
  Expr position(int loop);
  /// In a body: an element of `array`, or zero if an index is out of range.
  Expr extract(Value array, llvm::ArrayRef<Expr> indices);

  Value addArgument(Parameter parameter);
  void addResult(Value value, Parameter parameter);
  Result<Program> finish();

private:
  Value loopNest(mlir::Value output, ElementType type, int reducedLoops,
                 std::span<const Operand> operands, Body body);
  Status checkSymbolsAreBound() const;
  void resolveSizes();

  std::shared_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  Signature signature;
  std::vector<mlir::Value> results;
  std::deque<Node> nodes;
  SourceLocation place;

public:
  mlir::ImplicitLocOpBuilder builder;
  Symbols symbols;
};

} // namespace tw::graph
