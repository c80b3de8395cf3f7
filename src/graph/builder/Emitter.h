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
};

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
  Status checkShape(const Shape &shape) const;
  /// Checks that a weak `value` can take the type `type`.
  Status checkFits(Value value, ElementType type) const;
  /// `axes` of `value`, counted from the front. Each may appear once.
  Result<std::vector<int>> normalizeAxes(std::span<const int64_t> axes, Value value) const;

  mlir::Type mlirType(ElementType type) const;
  Value wrap(mlir::Value ir, ElementType type);
  /// A weak value as a scalar of `type`.
  Expr scalar(Value weak, ElementType type);
  /// A weak value as an array of its own type. An array stays as it is.
  Value array(Value value);
  Value fill(const Shape &shape, ElementType type, Expr scalar);
  mlir::Value sizeValue(const SizeExpr &size);

  /// The array whose elements `body` gives. Its dimensions are the loops.
  Value map(const Shape &shape, ElementType type, std::span<const Operand> operands, Body body);
  /// Updates `initial`, whose dimensions are the first loops, along `reducedLoops` more loops.
  Value reduce(Value initial, int reducedLoops, std::span<const Operand> operands, Body body);

  Value addArgument(Parameter parameter);
  void addResult(Value value, Parameter parameter);
  Result<Program> finish();

private:
  mlir::Value emptyTensor(const Shape &shape, ElementType type);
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
