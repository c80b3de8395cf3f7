#include "frontend/linalg/Values.h"

#include "frontend/linalg/GraphOps.h"
#include "graph/Diagnostics.h"
#include "support/Limits.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// Far above any real program, and low enough that a table of that many symbols costs nothing.
constexpr int kMaxPrintedSymbol = 1 << 12;

const Shape *sizesNamedBy(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto sizes = dyn_cast_if_present<graph::SizesAttr>(tensor ? tensor.getEncoding() : nullptr);
  return sizes ? &sizes.getSizes() : nullptr;
}

Status checkExtent(const Shape &shape) {
  if (!std::ranges::all_of(shape, isManageable))
    return fail(ErrorKind::Unsupported, "the sizes of this value are too intricate a formula")
        .note("give the arguments fixed sizes");
  if (hasTooManyElements(shape))
    return fail(ErrorKind::Shape, "the shape {} has too many elements", formatShape(shape));
  return {};
}

} // namespace

Status ValueTable::define(Value source, Value contents) {
  const Shape shape = graph::shapeOf(contents.getType());
  if (isa<BaseMemRefType>(source.getType()))
    views[source] = {&buffers.emplace_back(Buffer{contents}), shape};
  else
    values[source] = contents;
  return checkType(source, shape);
}

Status ValueTable::defineView(Value source, Value base, const Shape &shape,
                              const std::optional<Window> &window) {
  if (!isa<BaseMemRefType>(source.getType())) {
    const Value elements = window ? emitRead(builder, read(base), *window) : read(base);
    return define(source, emitReshape(builder, elements, shape));
  }
  View view = views.at(base);
  if (window)
    view.path.push_back({view.shape, *window});
  view.shape = shape;
  views[source] = std::move(view);
  return checkType(source, shape);
}

Value ValueTable::read(Value source) {
  const auto view = views.find(source);
  if (view == views.end())
    return values.at(source);
  Value contents = view->second.buffer->contents;
  for (const Step &step : view->second.path)
    contents = emitRead(builder, emitReshape(builder, contents, step.whole), step.window);
  return emitReshape(builder, contents, view->second.shape);
}

void ValueTable::write(Value memref, Value contents) {
  const View &view = views.at(memref);
  SmallVector<Value> wholes;
  Value old = view.buffer->contents;
  for (const Step &step : view.path) {
    wholes.push_back(emitReshape(builder, old, step.whole));
    old = emitRead(builder, wholes.back(), step.window);
  }
  for (const Step &step : llvm::reverse(view.path))
    contents = emitWrite(builder, wholes.pop_back_val(), step.window,
                         emitReshape(builder, contents, step.window.shape));
  *view.buffer = {contents, true};
}

Shape ValueTable::shapeOf(Value source) const {
  const auto view = views.find(source);
  return view == views.end() ? graph::shapeOf(values.at(source).getType()) : view->second.shape;
}

std::optional<SizeExpr> ValueTable::knownSize(OpFoldResult index) const {
  if (const std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  const auto known = knownSizes.find(cast<Value>(index));
  return known == knownSizes.end() ? std::nullopt : std::optional(sizes.resolve(known->second));
}

Result<SizeExpr> ValueTable::sizeOf(OpFoldResult index) const {
  if (const std::optional<SizeExpr> size = knownSize(index))
    return *size;
  return fail(ErrorKind::Unsupported, "this size does not follow from the arguments' shapes")
      .note("compute it from constants and tensor.dim or memref.dim, with arith or affine ops");
}

Result<Shape> ValueTable::shapeFrom(ArrayRef<OpFoldResult> indices) {
  Shape shape;
  for (const OpFoldResult index : indices) {
    TW_TRY(shape.emplace_back(), sizeOf(index));
  }
  TW_CHECK(checkExtent(shape));
  TW_CHECK(sizes.requireShape(shape, builder.getLoc()));
  return shape;
}

void ValueTable::learnPrintedSymbols(Type type, const Shape &shape) {
  if (const Shape *printedShape = sizesNamedBy(type))
    for (auto [printedSize, size] : llvm::zip(*printedShape, shape))
      if (const std::optional<int> symbol = printedSize.asSymbol())
        if (*symbol < kMaxPrintedSymbol)
          printedSymbols.emplace(*symbol, size);
}

Result<Shape> ValueTable::translatePrinted(const Shape &shape) const {
  Shape translated;
  Shape symbols;
  for (const SizeExpr &size : shape) {
    for (const int symbol : size.symbols()) {
      if (!printedSymbols.contains(symbol))
        return fail(ErrorKind::Shape, "s{} is not a size of any argument", symbol);
      symbols.resize(std::max<size_t>(symbols.size(), symbol + 1));
      symbols[symbol] = printedSymbols.at(symbol);
    }
    translated.push_back(size.substitute(symbols));
  }
  return translated;
}

Result<Shape> ValueTable::printedShapeOf(Operation *op) {
  const auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (!type.hasStaticShape() && sizesNamedBy(type) == nullptr)
    return fail(ErrorKind::Shape, "the result of '{}' has to name its sizes",
                printed(op->getName()));
  TW_TRY(Shape shape, translatePrinted(graph::shapeOf(type)));
  if (std::ssize(shape) != type.getRank())
    return fail(ErrorKind::Shape, "the type {} needs one size for each dimension", printed(type));
  TW_CHECK(sizes.requireShape(shape, op->getLoc()));
  return shape;
}

Status ValueTable::checkType(Value source, const Shape &shape) {
  auto type = dyn_cast<ShapedType>(source.getType());
  if (!type || !type.hasRank())
    return {};
  TW_CHECK(checkExtent(shape));
  Shape declared(type.getShape().begin(), type.getShape().end());
  if (const Shape *printedShape = sizesNamedBy(type)) {
    TW_TRY(declared, translatePrinted(*printedShape));
  }
  bool agrees = declared.size() == shape.size() && std::ssize(shape) == type.getRank();
  for (auto [stated, size] : llvm::zip(declared, shape))
    agrees &= stated == ShapedType::kDynamic || sizes.unify(stated, size, builder.getLoc());
  if (!agrees)
    return fail(ErrorKind::Shape, "a value of shape {} cannot have the type {}", sizes.str(shape),
                printed(type));
  return {};
}

} // namespace tw::frontend
