#include "frontend/linalg/Windows.h"

#include "frontend/linalg/GraphOps.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace tw::frontend {
namespace {

/// A window that graph.slice can express.
struct Slice {
  Shape starts;
  SmallVector<int64_t> steps;

  bool hasUnitSteps() const { return llvm::count(steps, 1) == std::ssize(steps); }
};

std::optional<Slice> asSlice(const Window &window) {
  Slice slice;
  for (auto [start, step] : llvm::zip(window.starts, window.steps)) {
    const auto *first = std::get_if<SizeExpr>(&start);
    const auto *stride = std::get_if<SizeExpr>(&step);
    if (first == nullptr || stride == nullptr || !stride->constant())
      return std::nullopt;
    slice.starts.push_back(*first);
    slice.steps.push_back(*stride->constant());
  }
  return slice;
}

Value emitSlice(ImplicitLocOpBuilder &builder, Value source, const Slice &slice, const Shape &shape,
                TypedAttr padding = {}) {
  const Type type = graph::tensorType(shape, getElementTypeOrSelf(source));
  if (type == source.getType() && slice.starts == Shape(shape.size()) && slice.hasUnitSteps())
    return source;
  return graph::SliceOp::create(builder, type, source,
                                graph::SizesAttr::get(builder.getContext(), slice.starts),
                                builder.getDenseI64ArrayAttr(slice.steps), padding);
}

/// Index arithmetic on a window, in a body with one loop for each of `rank` dimensions.
class WindowWriter : public GenericWriter {
public:
  WindowWriter(ImplicitLocOpBuilder &builder, const Window &window, unsigned rank)
      : GenericWriter(builder), identity(builder.getMultiDimIdentityMap(rank)), window(window) {}

  /// In the whole, of an index in the window.
  Value outerIndex(size_t dim, Value inner) {
    const Value distance = body.createOrFold<arith::MulIOp>(inner, valueOf(window.steps[dim]));
    return body.createOrFold<arith::AddIOp>(distance, valueOf(window.starts[dim]));
  }

  /// The reverse, and whether the window has that element.
  std::pair<Value, Value> innerIndex(size_t dim, Value outer) {
    const Value step = valueOf(window.steps[dim]);
    const Value distance = body.createOrFold<arith::SubIOp>(outer, valueOf(window.starts[dim]));
    const Value inner = body.createOrFold<arith::DivSIOp>(distance, step);
    const Value isHit = body.createOrFold<arith::CmpIOp>(
        CmpIPredicate::eq, body.createOrFold<arith::MulIOp>(inner, step), distance);
    return {inner, body.createOrFold<arith::AndIOp>(isBelow(inner, window.shape[dim]), isHit)};
  }

  const AffineMap identity;

private:
  Value valueOf(const Number &number) {
    if (const auto *known = std::get_if<SizeExpr>(&number))
      return size(*known);
    return read(std::get<Value>(number), identity.getSliceMap(0, 0), body.getIndexType());
  }

  const Window &window;
};

/// Whether the first or the last element of a window that is not empty lies outside.
Value emitIsOutside(ImplicitLocOpBuilder &builder, const Window &window, const Shape &whole) {
  WindowWriter writer(builder, window, 0);
  Value isInside = writer.constant(builder.getBoolAttr(true));
  for (auto [dim, size] : llvm::enumerate(window.shape))
    for (const SizeExpr &end : {SizeExpr(0), size - 1})
      isInside = writer.body.createOrFold<arith::AndIOp>(
          writer.isBelow(writer.outerIndex(dim, writer.size(end)), whole[dim]), isInside);
  const Value isOutside =
      arith::SelectOp::create(writer.body, isInside, writer.constant(builder.getBoolAttr(false)),
                              writer.isBelow(writer.size(0), elementCount(window.shape)));
  return writer.map(isOutside, {}, writer.identity);
}

/// What all elements of a tensor are, if that is one constant.
TypedAttr constantFilling(Value tensor) {
  TypedAttr constant;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    matchPattern(fill.value(), m_Constant(&constant));
  return constant;
}

/// `part` where it lies in the whole, and `padding` around it.
Value emitPadded(ImplicitLocOpBuilder &builder, Value part, Slice slice, const Shape &whole,
                 TypedAttr padding) {
  for (SizeExpr &start : slice.starts)
    start = start * -1;
  return emitSlice(builder, part, slice, whole, padding);
}

} // namespace

Window Window::at(const Shape &starts, const Shape &shape) {
  return {shape, {starts.begin(), starts.end()}, std::vector<Number>(shape.size(), SizeExpr(1))};
}

Status requireWithin(ImplicitLocOpBuilder &builder, SizeSolver &sizes, const Window &window,
                     const Shape &whole, Operation *op) {
  const std::optional<Slice> slice = asSlice(window);
  if (!slice) {
    emitRangeRefusal(builder, emitIsOutside(builder, window, whole), op);
    return {};
  }
  if (elementCount(sizes.resolve(window.shape)) == 0)
    return {};
  for (auto [dim, first, step] : llvm::enumerate(slice->starts, slice->steps)) {
    const SizeExpr last = first + (window.shape[dim] - 1) * step;
    if (!sizes.requireIndices(step < 0 ? last : first, step < 0 ? first : last, whole[dim],
                              op->getLoc()))
      return fail(ErrorKind::Shape, "'{}' indexes dimension {} of {} from {} to {}",
                  printed(op->getName()), dim, sizes.str(whole), sizes.str(first), sizes.str(last));
  }
  return {};
}

Value emitRead(ImplicitLocOpBuilder &builder, Value whole, const Window &window) {
  if (const std::optional<Slice> slice = asSlice(window))
    return emitSlice(builder, whole, *slice, window.shape);
  WindowWriter writer(builder, window, window.shape.size());
  SmallVector<Value> indices;
  for (size_t dim = 0; dim < window.shape.size(); ++dim)
    indices.push_back(writer.outerIndex(dim, writer.index(dim)));
  return writer.map(tensor::ExtractOp::create(writer.body, whole, indices), window.shape,
                    writer.identity);
}

Value emitWrite(ImplicitLocOpBuilder &builder, Value whole, const Window &window, Value part) {
  const Shape shape = graph::shapeOf(whole.getType());
  const std::optional<Slice> slice = asSlice(window);
  const bool isBlock = slice && slice->hasUnitSteps();
  if (isBlock && window.shape == shape && slice->starts == Shape(shape.size()))
    return part;
  if (const TypedAttr padding = constantFilling(whole); isBlock && padding)
    return emitPadded(builder, part, *slice, shape, padding);

  WindowWriter writer(builder, window, shape.size());
  Value isInside = writer.constant(builder.getBoolAttr(true));
  SmallVector<Value> indices;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const auto [inner, isHit] = writer.innerIndex(dim, writer.index(dim));
    // A printed graph may be read back, and its gathers are then checked.
    indices.push_back(arith::SelectOp::create(writer.body, isHit, inner, writer.size(0)));
    if (!isBlock || slice->starts[dim] != 0 || window.shape[dim] != shape[dim])
      isInside = writer.body.createOrFold<arith::AndIOp>(isHit, isInside);
  }
  const TypedAttr zero = builder.getZeroAttr(getElementTypeOrSelf(part));
  const Value fresh =
      isBlock ? writer.read(emitPadded(builder, part, *slice, shape, zero), writer.identity)
              : tensor::ExtractOp::create(writer.body, part, indices).getResult();
  const Value old = writer.read(whole, writer.identity);
  return writer.map(arith::SelectOp::create(writer.body, isInside, fresh, old), shape,
                    writer.identity);
}

} // namespace tw::frontend
