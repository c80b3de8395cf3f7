#include "frontend/linalg/Ops.h"

#include "frontend/Constants.h"
#include "frontend/linalg/GraphOps.h"
#include "frontend/linalg/Movement.h"
#include "frontend/linalg/Structured.h"
#include "graph/Diagnostics.h"
#include "support/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::frontend {
namespace {

std::optional<SizeExpr> combineSizes(Operation *op, const SizeExpr &a, const SizeExpr &b) {
  return llvm::TypeSwitch<Operation *, std::optional<SizeExpr>>(op)
      .Case([&](arith::AddIOp) { return a + b; })
      .Case([&](arith::SubIOp) { return a - b; })
      .Case([&](arith::MulIOp) { return a * b; })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
          [&](auto) { return floorDiv(a, b); })
      .Case<arith::RemUIOp, arith::RemSIOp>([&](auto) { return a - floorDiv(a, b) * b; })
      .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>([&](auto) { return ceilDiv(a, b); })
      .Case<arith::MinUIOp, arith::MinSIOp>([&](auto) { return min(a, b); })
      .Case<arith::MaxUIOp, arith::MaxSIOp>([&](auto) { return max(a, b); })
      .Default(std::nullopt);
}

class OpImporter : Importing {
public:
  OpImporter(Operation *op, Importing importing) : Importing(importing), op(op) {}

  Status run() {
    return llvm::TypeSwitch<Operation *, Status>(op)
        .Case([&](linalg::LinalgOp structured) { return importLinalg(structured); })
        .Case([&](linalg::SoftmaxOp softmax) { return importOutputOf(softmax); })
        .Case([&](tensor::SplatOp splat) { return importSplat(splat); })
        .Case([&](arith::ConstantOp constant) { return importConstant(constant.getValue()); })
        .Case([&](memref::GetGlobalOp global) { return importGlobal(global); })
        .Case<tensor::EmptyOp, memref::AllocOp, memref::AllocaOp>(
            [&](auto fresh) { return importFresh(fresh.getMixedSizes()); })
        .Case<tensor::DimOp, memref::DimOp>([&](auto) { return importDim(); })
        .Case<tensor::CastOp, memref::CastOp>(
            [&](auto) { return defineView(values.shapeOf(op->getOperand(0))); })
        .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>(
            [&](auto collapse) { return importCollapse(collapse.getReassociationIndices()); })
        .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto expand) {
          return importExpand(
              expand.getReassociationIndices(),
              getMixedValues(expand.getStaticOutputShape(), expand.getOutputShape(), builder));
        })
        .Case([&](graph::ReshapeOp) { return importReshape(); })
        .Case([&](graph::SizeOp size) { return importSize(size); })
        .Case([&](memref::CopyOp copy) { return importCopy(copy); })
        .Case([&](memref::DeallocOp) { return Status(); })
        .Case<graph::ScanOp, graph::RefuseOp>([&](auto) { return importUnchanged(); })
        .Default([&](Operation *) { return importArithmetic(); });
  }

private:
  Status define(Value contents) { return values.define(op->getResult(0), contents); }
  Status defineView(const Shape &shape) {
    return values.defineView(op->getResult(0), op->getOperand(0), shape);
  }

  Status importLinalg(linalg::LinalgOp structured) {
    TW_TRY(const auto results, importStructured(structured, *this));
    for (auto [output, result] : llvm::zip(structured.getDpsInitsMutable(), results))
      if (isa<MemRefType>(output.get().getType()))
        values.write(output.get(), result);
      else
        TW_CHECK(values.define(structured.getTiedOpResult(&output), result));
    return {};
  }

  Status importOutputOf(linalg::SoftmaxOp softmax) {
    TW_TRY(const Value result, importSoftmax(softmax, *this));
    if (isa<MemRefType>(softmax.getOutput().getType()))
      values.write(softmax.getOutput(), result);
    for (const Value defined : op->getResults())
      TW_CHECK(values.define(defined, result));
    return {};
  }

  Status importSplat(tensor::SplatOp splat) {
    TW_CHECK(elementTypeOf(splat.getInput().getType()));
    TW_TRY(const Shape shape, values.shapeFrom(getMixedValues(splat.getType().getShape(),
                                                              splat.getDynamicSizes(), builder)));
    return define(emitFill(builder, values.read(splat.getInput()), shape));
  }

  /// An op of a printed graph with one operand, whose result if any has the same type.
  Status importUnchanged() {
    Operation *copy = builder.clone(*op);
    copy->setOperand(0, values.read(op->getOperand(0)));
    if (copy->getNumResults() == 0)
      return {};
    copy->getResult(0).setType(copy->getOperand(0).getType());
    return define(copy->getResult(0));
  }

  Status importConstant(Attribute value) {
    if (!isa<ElementsAttr>(value))
      return importArithmetic();
    const auto data = cast<ElementsAttr>(value);
    if (!isa<RankedTensorType>(data.getType()))
      return unsupported(op).note("a constant is a scalar, or a dense or dense_resource tensor");
    TW_TRY(const ElementType type, elementTypeOf(data.getElementType()));
    TW_CHECK(checkConstantData(data, bytesOf(type)));
    if (auto splat = dyn_cast<SplatElementsAttr>(value))
      return define(emitFill(builder,
                             arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>()),
                             graph::shapeOf(data.getType())));
    if (!data.getElementType().isIndex())
      return define(arith::ConstantOp::create(builder, data));
    const std::vector<uint8_t> bytes = graph::bytesOfConstant(data);
    return define(arith::ConstantOp::create(
        builder, DenseElementsAttr::getFromRawBuffer(
                     data.getShapedType().clone(builder.getI64Type()),
                     {reinterpret_cast<const char *>(bytes.data()), bytes.size()})));
  }

  Status importGlobal(memref::GetGlobalOp access) {
    auto global = globals.lookup<memref::GlobalOp>(access.getName());
    const ElementsAttr data = global.getConstantInitValue();
    if (!data)
      return unsupported(op).note("only a constant global with a value can be read");
    return importConstant(data);
  }

  /// What a program reads from fresh memory is undefined; zeros make it repeatable.
  Status importFresh(ArrayRef<OpFoldResult> indices) {
    const Type type = getElementTypeOrSelf(op->getResult(0));
    TW_CHECK(elementTypeOf(type));
    TW_TRY(const Shape shape, values.shapeFrom(indices));
    const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
    return define(emitFill(builder, zero, shape));
  }

  Status defineSize(const SizeExpr &size) {
    values.defineSize(op->getResult(0), size);
    return define(graph::SizeOp::create(builder, size));
  }

  Status importDim() {
    const Shape shape = values.shapeOf(op->getOperand(0));
    const std::optional<int64_t> dim = getConstantIntValue(op->getOperand(1));
    if (!dim || *dim < 0 || *dim >= std::ssize(shape))
      return fail(ErrorKind::Shape, "'{}' needs a constant index below the rank, {}",
                  printed(op->getName()), shape.size());
    return defineSize(shape[*dim]);
  }

  Status importSize(graph::SizeOp size) {
    TW_TRY(const Shape translated, values.translatePrinted({size.getExpr()}));
    return defineSize(translated.front());
  }

  static Shape collapse(const Shape &shape, ArrayRef<ReassociationIndices> groups) {
    Shape collapsed;
    for (const ReassociationIndices &group : groups)
      collapsed.push_back(elementCount(std::span(shape).subspan(group.front(), group.size())));
    return collapsed;
  }

  Status importCollapse(ArrayRef<ReassociationIndices> groups) {
    const Shape shape = values.shapeOf(op->getOperand(0));
    const Shape collapsed = collapse(shape, groups);
    TW_CHECK(requireEqual("reshape", {elementCount(shape)}, {elementCount(collapsed)}, collapsed));
    return defineView(collapsed);
  }

  Status importExpand(ArrayRef<ReassociationIndices> groups, ArrayRef<OpFoldResult> indices) {
    TW_TRY(const Shape shape, values.shapeFrom(indices));
    const Shape source = values.shapeOf(op->getOperand(0));
    TW_CHECK(requireEqual("expand", source, collapse(shape, groups), shape));
    return defineView(shape);
  }

  Status importReshape() {
    TW_TRY(const Shape shape, values.printedShapeOf(op));
    TW_CHECK(requireEqual("reshape", {elementCount(values.shapeOf(op->getOperand(0)))},
                          {elementCount(shape)}, shape));
    return defineView(shape);
  }

  Status importCopy(memref::CopyOp copy) {
    const Shape shape = values.shapeOf(copy.getTarget());
    TW_CHECK(requireEqual("copy", values.shapeOf(copy.getSource()), shape, shape));
    values.write(copy.getTarget(), values.read(copy.getSource()));
    return {};
  }

  /// The error speaks of the first operand and of `target`.
  Status requireEqual(std::string_view verb, const Shape &a, const Shape &b, const Shape &target) {
    if (!sizes.unify(a, b, op->getLoc()))
      return fail(ErrorKind::Shape, "'{}' cannot {} {} into {}", printed(op->getName()), verb,
                  sizes.str(values.shapeOf(op->getOperand(0))), sizes.str(target));
    return {};
  }

  Status importArithmetic() {
    if (!isArithmetic(op) && !isa<arith::ConstantOp>(op))
      return unsupported(op);
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value source) { return values.read(source); });
    if (llvm::any_of(ValueRange(operands).getTypes(), llvm::IsaPred<TensorType>))
      return importElementwise(operands);
    TW_TRY(const Value result, emitScalarOp(builder, op, operands));
    if (const std::optional<SizeExpr> size = sizeOfResult(); size && isManageable(*size))
      values.defineSize(op->getResult(0), *size);
    return define(result);
  }

  /// Producers compute sizes in i64 too.
  std::optional<SizeExpr> sizeOfResult() {
    const Type type = op->getResult(0).getType();
    if (op->getNumOperands() == 0 || (!type.isIndex() && !type.isInteger(64)))
      return std::nullopt;
    std::optional<SizeExpr> a = values.knownSize(op->getOperand(0));
    if (isa<arith::IndexCastOp>(op))
      return a;
    if (!a || op->getNumOperands() != 2)
      return std::nullopt;
    const std::optional<SizeExpr> b = values.knownSize(op->getOperand(1));
    return b ? combineSizes(op, *a, *b) : std::nullopt;
  }

  /// Only the condition of a select can have a lower rank than the last operand.
  Status importElementwise(ValueRange operands) {
    const Shape shape = graph::shapeOf(operands.back().getType());
    const AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
    GenericWriter writer(builder);
    SmallVector<Value> elements;
    for (auto [operand, source] : llvm::zip(operands, op->getOperands())) {
      const Shape own = graph::shapeOf(operand.getType());
      if (!own.empty())
        TW_CHECK(requireEqual("combine", own, shape, shape));
      elements.push_back(
          writer.read(operand, identity.getSliceMap(0, own.size()), getElementTypeOrSelf(source)));
    }
    TW_TRY(const Value element, emitScalarOp(writer.body, op, elements));
    return define(writer.map(element, shape, identity));
  }

  Operation *op;
};

} // namespace

Status importOp(Operation *op, Importing importing) {
  if (std::optional<Status> moved = importMovement(op, importing))
    return std::move(*moved);
  return OpImporter(op, importing).run();
}

} // namespace tw::frontend
