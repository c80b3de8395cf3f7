#include "graph/builder/Emitter.h"

#include "graph/GraphDialect.h"
#include "graph/builder/Types.h"
#include "support/Limits.h"
#include "support/Places.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::graph {
namespace {

AffineMap indexingMap(std::span<const int> loops, int loopCount, MLIRContext *context) {
  auto indices = llvm::map_to_vector(loops, [&](int loop) {
    return loop == Operand::kBroadcast ? getAffineConstantExpr(0, context)
                                       : getAffineDimExpr(loop, context);
  });
  return AffineMap::get(loopCount, 0, indices, context);
}

/// The value of a literal, rounded once to a float type.
std::optional<APFloat> roundedLiteral(Value weak, FloatType type) {
  APFloat value(type.getFloatSemantics());
  if (const std::optional<APSInt> integer = integerLiteralOf(weak)) {
    value.convertFromAPInt(*integer, integer->isSigned(), APFloat::rmNearestTiesToEven);
    return value;
  }
  if (!matchPattern(weak->ir, m_ConstantFloat(&value)))
    return std::nullopt;
  bool losesInfo = false;
  value.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &losesInfo);
  return value;
}

} // namespace

std::optional<APSInt> integerLiteralOf(Value value) {
  APInt literal;
  if (!value.isWeak() || !matchPattern(value->ir, m_ConstantInt(&literal)))
    return std::nullopt;
  return APSInt(literal, value.type() != ElementType::I64);
}

std::vector<Range> wholeRanges(const Shape &shape) {
  std::vector<Range> ranges;
  for (const SizeExpr &size : shape)
    ranges.push_back({0, size});
  return ranges;
}

Emitter::Emitter(std::string functionName, std::shared_ptr<MLIRContext> sharedContext)
    : context(std::move(sharedContext)), signature{.name = std::move(functionName)},
      builder(UnknownLoc::get(context.get()), context.get()) {
  module = ModuleOp::create(builder.getLoc());
  builder.setInsertionPointToEnd(module->getBody());
  function = func::FuncOp::create(builder, signature.name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
}

void Emitter::setLocation(SourceLocation location) {
  place = std::move(location);
  if (place.file.empty())
    builder.setLoc(builder.getUnknownLoc());
  else
    builder.setLoc(FileLineColLoc::get(context.get(), place.file, place.line, place.column));
}

Status Emitter::checkShape(const Shape &shape) {
  if (!std::ranges::all_of(shape, isManageable))
    return error(ErrorKind::Unsupported, "the sizes of this array are too intricate a formula")
        .note("fix the symbolic sizes");
  for (const SizeExpr &size : shape)
    if (!symbols.requireAtMost(0, size))
      return error(ErrorKind::Shape, "the shape {} has a negative size", str(shape));
  if (hasTooManyElements(shape))
    return error(ErrorKind::Shape, "the shape {} has too many elements", str(shape));
  return {};
}

Status Emitter::checkRank(std::string_view name, Value value, int64_t rank) const {
  if (value.rank() >= rank)
    return {};
  return error(ErrorKind::Shape, "{} needs {} dimensions or more, but got the shape {}", name, rank,
               str(value.shape()));
}

Status Emitter::checkFits(Value value, ElementType type) const {
  if (fitsIn(value, type))
    return {};
  return error(ErrorKind::Type, "the integer {} does not fit in {}",
               llvm::toString(*integerLiteralOf(value), 10, value.type() == ElementType::I64),
               nameOf(type))
      .note("convert the array to a wider type with astype");
}

Result<std::vector<int>> Emitter::normalizeAxes(std::span<const int64_t> axes, Value value) const {
  std::vector<int> normal;
  for (const int64_t axis : axes) {
    if (axis < -value.rank() || axis >= value.rank())
      return error(ErrorKind::Shape, "axis {} is out of range for an array of shape {}", axis,
                   str(value.shape()));
    const int dim = static_cast<int>(axis < 0 ? axis + value.rank() : axis);
    if (llvm::is_contained(normal, dim))
      return error(ErrorKind::Shape, "axis {} is repeated in ({})", dim, fmt::join(axes, ", "));
    normal.push_back(dim);
  }
  return normal;
}

Result<int> Emitter::normalizeAxis(int64_t axis, Value value) const {
  TW_TRY(const std::vector<int> dims, normalizeAxes({&axis, 1}, value));
  return dims[0];
}

Result<std::vector<int>> Emitter::axesOrAll(const std::optional<Axes> &axes, Value value) const {
  if (axes)
    return normalizeAxes(*axes, value);
  return normalizeAxes(llvm::to_vector(llvm::seq(value.rank())), value);
}

Type Emitter::mlirType(ElementType type) const { return mlirTypeOf(type, context.get()); }

Value Emitter::wrap(mlir::Value ir, ElementType type) {
  return Value(&nodes.emplace_back(ir, type, graph::shapeOf(ir.getType()),
                                   !isa<RankedTensorType>(ir.getType())));
}

Expr Emitter::scalar(Value weak, ElementType type) {
  const Expr own(builder, weak->ir, isUnsigned(weak.type()));
  const Type target = mlirType(type);
  if (type == weak.type())
    return own;

  // A literal is converted now, so that a kernel on f32 holds no f64.
  TypedAttr literal;
  if (auto floatType = dyn_cast<FloatType>(target)) {
    if (const std::optional<APFloat> value = roundedLiteral(weak, floatType))
      literal = FloatAttr::get(target, *value);
  } else if (const std::optional<APSInt> value = integerLiteralOf(weak)) {
    literal = type == ElementType::Bool
                  ? IntegerAttr::get(target, APInt(1, static_cast<uint64_t>(!value->isZero())))
                  : IntegerAttr::get(target, value->extOrTrunc(target.getIntOrFloatBitWidth()));
  }
  if (!literal)
    return own.to(target, isUnsigned(type));
  return {builder, arith::ConstantOp::create(builder, literal), isUnsigned(type)};
}

Value Emitter::array(Value value) {
  return value.isWeak() ? fill({}, value.type(), scalar(value, value.type())) : value;
}

mlir::Value Emitter::sizeValue(const SizeExpr &size) { return SizeOp::create(builder, size); }

/// resolveSizes() gives it its dynamic sizes.
Value Emitter::empty(const Shape &shape, ElementType type) {
  return wrap(tensor::EmptyOp::create(builder, tensorType(shape, mlirType(type)), ValueRange()),
              type);
}

Value Emitter::fill(const Shape &shape, ElementType type, Expr scalar) {
  const mlir::Value output = empty(shape, type)->ir;
  return wrap(linalg::FillOp::create(builder, scalar.value(), output).getResult(0), type);
}

Value Emitter::positions(const Shape &shape, int dim, ElementType type) {
  return map(shape, type, {}, [&](std::span<const Expr>) {
    return Expr(builder,
                arith::IndexCastOp::create(builder, mlirType(type), loopIndex(dim).value()));
  });
}

Value Emitter::slice(Value x, std::span<const Range> ranges, TypedAttr padding) {
  if (llvm::equal(ranges, wholeRanges(shapeOf(x))))
    return x;
  Shape starts;
  Shape shape;
  SmallVector<int64_t> steps;
  for (const Range &range : ranges) {
    starts.push_back(range.start);
    shape.push_back(range.count);
    steps.push_back(range.step);
  }
  return wrap(SliceOp::create(builder, tensorType(shape, mlirType(x.type())), x->ir,
                              SizesAttr::get(context.get(), starts), steps, padding),
              x.type());
}

void Emitter::refuse(Value condition, const std::string &message) {
  const std::string where = formatPlace(place) + ": ";
  RefuseOp::create(builder, condition->ir, place.file.empty() ? message : where + message);
}

Expr Emitter::loopIndex(int loop) {
  if (loop == Operand::kBroadcast)
    return {builder, arith::ConstantIndexOp::create(builder, 0)};
  return {builder, linalg::IndexOp::create(builder, loop)};
}

Expr Emitter::position(int loop) {
  return {builder,
          arith::IndexCastOp::create(builder, builder.getI64Type(), loopIndex(loop).value())};
}

Expr Emitter::extract(Value array, ArrayRef<Expr> indices) {
  const auto places = llvm::map_to_vector(indices, [&](const Expr &index) -> mlir::Value {
    if (index.elementType().isIndex())
      return index.value();
    return arith::IndexCastOp::create(builder, builder.getIndexType(), index.value());
  });
  return {builder, tensor::ExtractOp::create(builder, array->ir, places), isUnsigned(array.type())};
}

Value Emitter::map(const Shape &shape, ElementType type, std::span<const Operand> operands,
                   Body body) {
  return loopNest(empty(shape, type)->ir, type, 0, operands, body);
}

Value Emitter::reduce(Value initial, int reducedLoops, std::span<const Operand> operands,
                      Body body) {
  return loopNest(initial->ir, initial.type(), reducedLoops, operands, body);
}

Value Emitter::loopNest(mlir::Value output, ElementType type, int reducedLoops,
                        std::span<const Operand> operands, Body body) {
  const int rank = static_cast<int>(cast<RankedTensorType>(output.getType()).getRank());
  const int loopCount = rank + reducedLoops;
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  iterators.append(reducedLoops, utils::IteratorType::reduction);

  SmallVector<mlir::Value> inputs;
  SmallVector<AffineMap> maps;
  SmallVector<Expr, 4> elements;
  for (const Operand &operand : operands) {
    elements.push_back(operand.value.isWeak() ? scalar(operand.value, operand.type) : Expr(0));
    if (operand.value.isWeak())
      continue;
    inputs.push_back(operand.value->ir);
    maps.push_back(operand.indices.empty()
                       ? indexingMap(operand.loops, loopCount, context.get())
                       : AffineMap::get(loopCount, 0, operand.indices, context.get()));
  }
  maps.push_back(indexingMap(llvm::to_vector(llvm::seq(rank)), loopCount, context.get()));

  const auto buildBody = [&](OpBuilder &nested, Location, ValueRange arguments) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(nested.getInsertionBlock());
    auto argument = arguments.begin();
    for (auto [operand, element] : llvm::zip_equal(operands, elements))
      if (!operand.value.isWeak())
        element = Expr(builder, *argument++, isUnsigned(operand.value.type()))
                      .to(mlirType(operand.type), isUnsigned(operand.type));
    if (reducedLoops > 0)
      elements.emplace_back(builder, *argument, isUnsigned(type));
    linalg::YieldOp::create(builder, body(elements).value());
  };
  auto generic = linalg::GenericOp::create(builder, output.getType(), inputs, output, maps,
                                           iterators, buildBody);
  return wrap(generic.getResult(0), type);
}

Value Emitter::addArgument(Parameter parameter) {
  const Type element = mlirType(parameter.type);
  const Type type = parameter.isScalar ? element : tensorType(parameter.shape, element);
  const Value value = wrap(function.front().addArgument(type, builder.getLoc()), parameter.type);
  signature.arguments.push_back(std::move(parameter));
  return value;
}

void Emitter::addResult(Value value, Parameter parameter) {
  results.push_back(value->ir);
  signature.results.push_back(std::move(parameter));
}

Status Emitter::checkSymbolsAreBound() const {
  for (auto [index, name] : llvm::enumerate(symbols.names())) {
    const SizeExpr symbol = SizeExpr::symbol(static_cast<int>(index));
    const auto binds = [&](const Parameter &parameter) {
      return llvm::is_contained(parameter.shape, symbol) ||
             llvm::is_contained(parameter.strides, symbol);
    };
    if (llvm::none_of(signature.arguments, binds) &&
        llvm::none_of(signature.results, [&](const Parameter &result) {
          return llvm::is_contained(result.strides, symbol);
        }))
      return error(ErrorKind::Shape, "nothing gives the size '{}' a value", name)
          .note("it must be a dimension of some argument");
  }
  return {};
}

/// Writes every size in the symbols that remain, which is only now known for good.
void Emitter::resolveSizes() {
  const auto resolveType = [&](mlir::Value value) {
    if (auto type = dyn_cast<RankedTensorType>(value.getType()); type && type.getEncoding())
      value.setType(tensorType(symbols.resolve(graph::shapeOf(type)), type.getElementType()));
  };
  llvm::for_each(function.getArguments(), resolveType);

  const OpBuilder::InsertionGuard guard(builder);
  std::map<SizeExpr, mlir::Value> sizeValues;
  for (Operation &op : function.front()) {
    llvm::for_each(op.getResults(), resolveType);
    if (auto size = dyn_cast<SizeOp>(op))
      size.setSizeAttr(SizesAttr::get(context.get(), {symbols.resolve(size.getExpr())}));
    if (auto slice = dyn_cast<SliceOp>(op))
      slice.setStartsAttr(
          SizesAttr::get(context.get(), symbols.resolve(slice.getStarts().getSizes())));
    auto empty = dyn_cast<tensor::EmptyOp>(op);
    if (!empty)
      continue;
    builder.setInsertionPoint(empty);
    for (const SizeExpr &size : graph::shapeOf(empty.getType())) {
      if (size.constant())
        continue;
      mlir::Value &value = sizeValues[size];
      if (!value)
        value = sizeValue(size);
      empty.getDynamicSizesMutable().append(value);
    }
  }

  // An argument's shape stays as it was declared: it gives the symbols their values.
  for (Parameter &result : signature.results)
    result.shape = symbols.resolve(result.shape);
  for (Parameter &parameter : llvm::concat<Parameter>(signature.arguments, signature.results))
    parameter.strides = symbols.resolve(parameter.strides);
}

Result<Program> Emitter::finish() {
  TW_CHECK(checkSymbolsAreBound());
  resolveSizes();
  func::ReturnOp::create(builder, results);
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), ValueRange(results).getTypes()));
  function->setLoc(function.front().front().getLoc());
  // Most literals were used only in another type.
  for (auto constant : llvm::make_early_inc_range(function.getOps<arith::ConstantOp>()))
    if (constant->use_empty())
      constant.erase();
  signature.symbols = symbols.names();
  signature.constraints = symbols.constraints();
  return Program(context, module.release(), std::move(signature));
}

} // namespace tw::graph
