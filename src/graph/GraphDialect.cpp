#include "graph/GraphDialect.h"
#include "graph/KernelDialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

llvm::hash_code tw::hash_value(const Shape &sizes) { return llvm::hash_value(formatShape(sizes)); }

#include "graph/GraphDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "graph/GraphAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "graph/GraphOps.cpp.inc"

namespace tw::graph {

void GraphDialect::initialize() {
  addAttributes<SizesAttr>();
  addOperations<SizeOp, ReshapeOp, SliceOp, ConcatOp, ScanOp, RefuseOp>();
}

const Shape &SizesAttr::getSizes() const { return getImpl()->sizes; }

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  Shape sizes;
  auto parseSize = [&]() -> ParseResult {
    std::string text;
    if (failed(parser.parseOptionalString(&text))) {
      int64_t value = 0;
      if (parser.parseInteger(value))
        return failure();
      sizes.emplace_back(value);
      return success();
    }
    Result<SizeExpr> size = SizeExpr::parse(text);
    if (!size)
      return parser.emitError(parser.getCurrentLocation(), size.error().message);
    sizes.push_back(*size);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseSize))
    return {};
  return get(parser.getContext(), sizes);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getSizes(), printer, [&](const SizeExpr &size) {
    printer << (size.constant() ? size.str() : '"' + size.str() + '"');
  });
  printer << ">";
}

LogicalResult SizeOp::verify() {
  return getSize().getSizes().size() == 1 ? success() : emitOpError("takes one size");
}

LogicalResult SliceOp::verify() {
  const size_t rank = getType().getRank();
  if (getStarts().getSizes().size() != rank || getSteps().size() != rank)
    return emitOpError("needs a start and a step for each dimension");
  if (getPadding() && getPadding()->getType() != getType().getElementType())
    return emitOpError("needs padding of its element type");
  return success();
}

LogicalResult ConcatOp::verify() {
  const int64_t rank = getType().getRank();
  auto hasRank = [&](Type type) { return cast<TensorType>(type).getRank() == rank; };
  if (getDim() >= static_cast<uint64_t>(rank) || !llvm::all_of(getInputs().getTypes(), hasRank))
    return emitOpError("needs inputs of its own rank, and one of their dimensions");
  return success();
}

LogicalResult ScanOp::verify() {
  if (getDim() >= static_cast<uint64_t>(getSource().getType().getRank()) ||
      !kernel::symbolizeCombiner(getCombiner()))
    return emitOpError("needs a combiner, and one of its source's dimensions");
  using enum kernel::Combiner;
  const kernel::Combiner combiner = *kernel::symbolizeCombiner(getCombiner());
  if (isa<FloatType>(getSource().getType().getElementType())
          ? llvm::is_contained({MaxUnsigned, MinUnsigned, And, Or, Xor}, combiner)
          : llvm::is_contained({MaxNumber, MinNumber, MaxAny}, combiner))
    return emitOpError("needs a combiner for its element type");
  return success();
}

Type mlirTypeOf(ElementType type, MLIRContext *context) {
  switch (type) {
  case ElementType::Bool:
    return IntegerType::get(context, 1);
  case ElementType::F8E4M3:
    return Float8E4M3FNType::get(context);
  case ElementType::F8E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, 8 * bytesOf(type));
  }
}

RankedTensorType tensorType(const Shape &shape, Type elementType) {
  auto dims = llvm::map_to_vector(
      shape, [](const SizeExpr &size) { return size.constant().value_or(ShapedType::kDynamic); });
  if (ShapedType::isStaticShape(dims))
    return RankedTensorType::get(dims, elementType);
  return RankedTensorType::get(dims, elementType, SizesAttr::get(elementType.getContext(), shape));
}

Shape shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {};
  if (auto sizes = dyn_cast_if_present<SizesAttr>(tensor.getEncoding()))
    return sizes.getSizes();
  return {tensor.getShape().begin(), tensor.getShape().end()};
}

int64_t storageBytes(Type elementType) {
  return elementType.isIndex() ? 8 : ceilDiv(elementType.getIntOrFloatBitWidth(), 8);
}

std::vector<uint8_t> bytesOfConstant(ElementsAttr constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return {resource.getData().begin(), resource.getData().end()};
  auto dense = cast<DenseElementsAttr>(constant);
  if (dense.getElementType().isInteger(1))
    return {dense.value_begin<bool>(), dense.value_end<bool>()};
  std::vector<uint8_t> bytes;
  for (int64_t copies = dense.isSplat() ? dense.size() : 1; copies > 0; --copies)
    llvm::append_range(bytes, dense.getRawData());
  return bytes;
}

} // namespace tw::graph
