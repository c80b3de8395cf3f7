// The builder's inputs and outputs. Its operators are in builder/.
#include "graph/Builder.h"

#include "graph/ConstantData.h"
#include "graph/GraphDialect.h"
#include "graph/builder/Emitter.h"
#include "support/ArrayWalk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AsmState.h"

#include <cstring>

using namespace mlir;

namespace tw::graph {
namespace {

Status completeLayout(const Emitter &emitter, Parameter &parameter) {
  if (parameter.strides.empty())
    parameter.strides = rowMajorStrides(parameter.shape);
  if (parameter.strides.size() != parameter.shape.size())
    return emitter.error(ErrorKind::Shape, "'{}' has the shape {}, but the strides {}",
                         parameter.name, emitter.str(parameter.shape),
                         emitter.str(parameter.strides));
  return {};
}

Value literal(Emitter &emitter, TypedAttr value, ElementType type) {
  return emitter.wrap(arith::ConstantOp::create(emitter.builder, value), type);
}

template <typename Word>
void copyElements(const ArrayView &array, char *destination) {
  forEachElement(array, [&](const std::byte *element) {
    std::memcpy(destination, element, sizeof(Word));
    destination += sizeof(Word);
  });
}

AsmResourceBlob copyToRowMajor(const ArrayView &array, int64_t count) {
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(count * bytesOf(array.type), sizeof(double));
  static constexpr std::array kCopiers{copyElements<uint8_t>, copyElements<uint16_t>,
                                       copyElements<uint32_t>, copyElements<uint64_t>};
  kCopiers[llvm::Log2_32(bytesOf(array.type))](array, blob.getMutableData().data());
  if (array.type == ElementType::Bool)
    for (char &byte : blob.getMutableData())
      byte = static_cast<char>(byte != 0);
  return blob;
}

bool isRowMajor(const ArrayView &array) {
  int64_t dense = 1;
  for (auto [size, stride] : llvm::reverse(llvm::zip(array.shape, array.strides)))
    if (std::exchange(dense, dense * size) != stride && size != 1)
      return false;
  return true;
}

Value constantOf(Emitter &emitter, ElementType element, RankedTensorType type,
                 AsmResourceBlob blob) {
  const auto owner = std::make_shared<const AsmResourceBlob>(std::move(blob));
  return literal(emitter, dataAttribute(type, owner->getData(), owner), element);
}

} // namespace

ElementType Value::type() const { return target->type; }
const Shape &Value::shape() const { return target->shape; }
bool Value::isWeak() const { return target->isWeak; }

Builder::Builder(std::string functionName, std::shared_ptr<MLIRContext> context)
    : emitter(std::make_unique<Emitter>(std::move(functionName), std::move(context))) {}
Builder::Builder(Builder &&) noexcept = default;
Builder &Builder::operator=(Builder &&) noexcept = default;
Builder::~Builder() = default;

void Builder::setLocation(SourceLocation location) { emitter->setLocation(std::move(location)); }
SizeExpr Builder::symbol(std::string_view name) { return emitter->symbols.named(name); }
std::span<const std::string> Builder::symbolNames() const { return emitter->symbols.names(); }
SizeExpr Builder::resolve(const SizeExpr &size) const { return emitter->symbols.resolve(size); }

Status Builder::require(const Guard &guard) {
  Symbols &symbols = emitter->symbols;
  const Guard resolved{guard.kind, resolve(guard.left), resolve(guard.right)};
  bool canHold = true;
  if (resolved.left.constant() && resolved.right.constant())
    canHold = resolved.holds({});
  else if (guard.kind == Guard::Kind::Equal)
    canHold = !symbols.equate(std::array{SizePair(guard.left, guard.right)});
  else if (guard.kind == Guard::Kind::AtMost)
    canHold = symbols.requireAtMost(guard.left, guard.right);
  else
    symbols.require(resolved);
  if (!canHold)
    return emitter->error(ErrorKind::Shape, "the sizes must satisfy {}, and never do",
                          resolved.str(symbols.names()));
  return {};
}

Result<Value> Builder::argument(Parameter parameter) {
  if (parameter.isScalar)
    return emitter->addArgument(
        {.name = std::move(parameter.name), .type = ElementType::F64, .isScalar = true});
  TW_CHECK(emitter->checkShape(parameter.shape));
  TW_CHECK(completeLayout(*emitter, parameter));
  return emitter->addArgument(std::move(parameter));
}

Status Builder::result(Value value, Parameter layout) {
  layout.type = value.type();
  layout.shape = value.shape();
  TW_CHECK(completeLayout(*emitter, layout));
  emitter->addResult(emitter->array(value), std::move(layout));
  return {};
}

Result<Program> Builder::finish() && { return emitter->finish(); }

Value Builder::literalFloat(double value) {
  return literal(*emitter, emitter->builder.getF64FloatAttr(value), ElementType::F64);
}

Value Builder::literalInteger(int64_t value) {
  return literal(*emitter, emitter->builder.getI64IntegerAttr(value), ElementType::I64);
}

Value Builder::literalUnsigned(uint64_t value) {
  const auto bits = static_cast<int64_t>(value);
  return literal(*emitter, emitter->builder.getI64IntegerAttr(bits),
                 bits < 0 ? ElementType::U64 : ElementType::I64);
}

Value Builder::literalBool(bool value) {
  return literal(*emitter, emitter->builder.getBoolAttr(value), ElementType::Bool);
}

Value Builder::size(const SizeExpr &size) {
  if (const std::optional<int64_t> constant = emitter->symbols.resolve(size).constant())
    return literalInteger(*constant);
  ImplicitLocOpBuilder &builder = emitter->builder;
  return emitter->wrap(
      arith::IndexCastOp::create(builder, builder.getI64Type(), emitter->sizeValue(size)),
      ElementType::I64);
}

Value Builder::constant(const ArrayView &array) {
  const auto type =
      tensorType({array.shape.begin(), array.shape.end()}, emitter->mlirType(array.type));
  return constantOf(*emitter, array.type, type, copyToRowMajor(array, type.getNumElements()));
}

Value Builder::constant(const ArrayView &array, std::shared_ptr<const void> owner) {
  const auto type =
      tensorType({array.shape.begin(), array.shape.end()}, emitter->mlirType(array.type));
  const ArrayRef bytes(static_cast<const char *>(array.data),
                       type.getNumElements() * bytesOf(array.type));
  if (array.type == ElementType::Bool || !isRowMajor(array))
    return constant(array);
  return literal(*emitter, dataAttribute(type, bytes, std::move(owner)), array.type);
}

Result<Value> Builder::constant(std::span<const double> values, const Shape &shape,
                                ElementType type) {
  TW_CHECK(emitter->checkShape(shape));
  if (!isFloat(type))
    return emitter->error(ErrorKind::Type, "{} is not a float type", nameOf(type));
  if (elementCount(shape) != std::ssize(values))
    return emitter->error(ErrorKind::Shape, "{} numbers do not fill the shape {}", values.size(),
                          emitter->str(shape));

  auto element = cast<FloatType>(emitter->mlirType(type));
  const int bytes = bytesOf(type);
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(values.size() * bytes, sizeof(double));
  auto *next = reinterpret_cast<uint8_t *>(blob.getMutableData().data());
  for (const double value : values) {
    APFloat rounded(value);
    bool losesInfo = false;
    rounded.convert(element.getFloatSemantics(), APFloat::rmNearestTiesToEven, &losesInfo);
    llvm::StoreIntToMemory(rounded.bitcastToAPInt(), next, bytes);
    next += bytes;
  }
  return constantOf(*emitter, type, tensorType(shape, element), std::move(blob));
}

} // namespace tw::graph
