#include "frontend/linalg/Values.h"

#include "frontend/linalg/GraphOps.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// Far above any real program, and low enough that a table of that many symbols costs nothing.
constexpr int kMaxPrintedSymbol = 1 << 12;

const Shape *printedShapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto sizes = dyn_cast_if_present<graph::SizesAttr>(tensor ? tensor.getEncoding() : nullptr);
  return sizes ? &sizes.getSizes() : nullptr;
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

Status ValueTable::defineView(Value source, Value base, const Shape &shape) {
  if (!isa<BaseMemRefType>(source.getType()))
    return define(source, emitReshape(builder, read(base), shape));
  views.insert({source, {views.at(base).buffer, shape}});
  return checkType(source, shape);
}

Value ValueTable::read(Value source) {
  const auto view = views.find(source);
  if (view == views.end())
    return values.at(source);
  return emitReshape(builder, view->second.buffer->contents, view->second.shape);
}

void ValueTable::write(Value memref, Value contents) {
  *views.at(memref).buffer = {contents, true};
}

Shape ValueTable::shapeOf(Value source) const {
  const auto view = views.find(source);
  return view == views.end() ? graph::shapeOf(values.at(source).getType()) : view->second.shape;
}

Result<SizeExpr> ValueTable::sizeOf(OpFoldResult index) const {
  if (const std::optional<int64_t> constant = getConstantIntValue(index))
    return SizeExpr(*constant);
  const auto known = knownSizes.find(cast<Value>(index));
  if (known == knownSizes.end())
    return fail(ErrorKind::Unsupported, "this size does not follow from the arguments' shapes")
        .note("compute it from constants and tensor.dim or memref.dim, with arith ops");
  return sizes.resolve(known->second);
}

void ValueTable::learnPrintedSymbols(Type type, const Shape &shape) {
  if (const Shape *printedShape = printedShapeOf(type))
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

Status ValueTable::checkType(Value source, const Shape &shape) {
  auto type = dyn_cast<ShapedType>(source.getType());
  if (!type || !type.hasRank())
    return {};
  Shape declared(type.getShape().begin(), type.getShape().end());
  if (const Shape *printedShape = printedShapeOf(type)) {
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
