#include "frontend/onnx/Tensor.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <cstring>

using llvm::APFloat;

namespace tw::frontend::onnx {
namespace {

const llvm::fltSemantics &semanticsOf(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    return APFloat::Float8E4M3FN();
  case ElementType::F8E5M2:
    return APFloat::Float8E5M2();
  case ElementType::F16:
    return APFloat::IEEEhalf();
  case ElementType::BF16:
    return APFloat::BFloat();
  case ElementType::F32:
    return APFloat::IEEEsingle();
  default:
    return APFloat::IEEEdouble();
  }
}

std::vector<llvm::APInt> unpack(const Bytes &bytes, ElementType type) {
  std::vector<llvm::APInt> elements;
  const size_t width = bytesOf(type);
  for (size_t offset = 0; offset < bytes.view.size(); offset += width) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes.view[offset], width);
    elements.emplace_back(8 * width, type == ElementType::Bool ? uint64_t{bits != 0} : bits);
  }
  return elements;
}

Bytes pack(llvm::ArrayRef<uint64_t> elements, ElementType type) {
  const auto bytes = std::make_shared<std::string>();
  for (const uint64_t &bits : elements)
    bytes->append(reinterpret_cast<const char *>(&bits), bytesOf(type));
  return {*bytes, bytes};
}

bool isSigned(ElementType type) { return infoOf(type).typeClass == TypeClass::Signed; }

} // namespace

Result<ElementType> elementTypeOf(int64_t dataType) {
  // A name that parseElementType() does not know is that of a type that is not supported.
  static constexpr std::array kNames{"undefined",  "f32",  "u8",       "i8",         "u16",
                                     "i16",        "i32",  "i64",      "string",     "bool",
                                     "f16",        "f64",  "u32",      "u64",        "complex64",
                                     "complex128", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2",
                                     "f8E5M2FNUZ", "u4",   "i4",       "f4E2M1",     "f8E8M0",
                                     "u2",         "i2",   "f6E2M3",   "f6E3M2"};
  if (dataType < 0 || dataType >= std::ssize(kNames))
    return fail(ErrorKind::Unsupported, "the element type {} is not known", dataType);
  if (const std::optional<ElementType> type = parseElementType(kNames[dataType]))
    return *type;
  return fail(ErrorKind::Unsupported, "the element type {} is not supported", kNames[dataType]);
}

struct Tensor::State {
  ElementType type = ElementType::F32;
  Shape shape;
  /// Sizes only if one of them is symbolic.
  std::variant<std::monostate, Bytes, Shape, Tensors> contents;
  /// Of a known tensor, once it has entered the graph.
  std::optional<Value> value;
};

Tensor::Tensor(State state) : state(std::make_shared<State>(std::move(state))) {}
Tensor::Tensor(Value value) : Tensor(State{value.type(), value.shape(), {}, value}) {}

Tensor Tensor::ofBytes(ElementType type, Shape shape, Bytes bytes) {
  return Tensor(State{type, std::move(shape), std::move(bytes)});
}

Tensor Tensor::ofSizes(ElementType type, Shape shape, Shape sizes) {
  std::vector<uint64_t> elements;
  for (const SizeExpr &size : sizes) {
    if (!size.constant())
      return Tensor(State{type, std::move(shape), std::move(sizes)});
    elements.push_back(*size.constant());
  }
  if (!isFloat(type))
    return ofBytes(type, std::move(shape), pack(elements, type));
  const Integers integers(elements.begin(), elements.end());
  return ofNumbers(type, std::move(shape), Numbers(integers.begin(), integers.end()));
}

Tensor Tensor::ofNumbers(ElementType type, Shape shape, const Numbers &numbers) {
  std::vector<uint64_t> elements;
  for (const double number : numbers) {
    APFloat rounded(number);
    bool losesInfo = false;
    rounded.convert(semanticsOf(type), APFloat::rmNearestTiesToEven, &losesInfo);
    elements.push_back(rounded.bitcastToAPInt().getZExtValue());
  }
  return ofBytes(type, std::move(shape), pack(elements, type));
}

Tensor Tensor::ofItems(Tensors items) { return Tensor(State{.contents = std::move(items)}); }

ElementType Tensor::type() const { return state->type; }
const Shape &Tensor::shape() const { return state->shape; }
const Tensors *Tensor::items() const { return std::get_if<Tensors>(&state->contents); }

bool Tensor::isKnown() const {
  return std::holds_alternative<Bytes>(state->contents) ||
         std::holds_alternative<Shape>(state->contents);
}

std::optional<Shape> Tensor::sizes() const {
  if (const auto *sizes = std::get_if<Shape>(&state->contents))
    return *sizes;
  const auto *bytes = std::get_if<Bytes>(&state->contents);
  if (bytes == nullptr || isFloat(type()))
    return std::nullopt;
  Shape sizes;
  for (const llvm::APInt &bits : unpack(*bytes, type())) {
    if (type() == ElementType::U64 && bits.isNegative())
      return std::nullopt;
    sizes.emplace_back(isSigned(type()) ? bits.getSExtValue()
                                        : static_cast<int64_t>(bits.getZExtValue()));
  }
  return sizes;
}

std::optional<Numbers> Tensor::numbers() const {
  const auto *bytes = std::get_if<Bytes>(&state->contents);
  if (bytes == nullptr)
    return std::nullopt;
  Numbers numbers;
  for (const llvm::APInt &bits : unpack(*bytes, type()))
    numbers.push_back(isFloat(type()) ? APFloat(semanticsOf(type()), bits).convertToDouble()
                                      : bits.roundToDouble(isSigned(type())));
  return numbers;
}

std::optional<Shape> Tensor::wholeNumbers() const {
  const std::optional<Numbers> floats = isFloat(type()) ? numbers() : std::nullopt;
  if (!floats)
    return sizes();
  Shape whole;
  for (const double number : *floats) {
    if (std::abs(number) >= 0x1p53 || number != std::trunc(number))
      return std::nullopt;
    whole.emplace_back(static_cast<int64_t>(number));
  }
  return whole;
}

Tensor Tensor::reshaped(Shape shape) const {
  return Tensor(State{type(), std::move(shape), state->contents});
}

Tensor Tensor::resolvedIn(const graph::Builder &builder) const {
  const auto *sizes = state ? std::get_if<Shape>(&state->contents) : nullptr;
  if (sizes == nullptr)
    return *this;
  Shape resolved;
  for (const SizeExpr &size : *sizes)
    resolved.push_back(builder.resolve(size));
  return resolved == *sizes ? *this : ofSizes(type(), shape(), std::move(resolved));
}

std::optional<Value> Tensor::scalarIn(graph::Builder &builder) const {
  if (!isKnown() || elementCount(shape()) != 1 || isFloat8(type()))
    return std::nullopt;
  const std::optional<Shape> size = sizes();
  if (!size)
    return isFloat(type()) ? std::optional(builder.literalFloat(numbers()->front())) : std::nullopt;
  if (const std::optional<int64_t> constant = size->front().constant())
    return type() == ElementType::Bool ? builder.literalBool(*constant != 0)
                                       : builder.literalInteger(*constant);
  const bool surelyFits = type() == ElementType::I64 || isFloat(type());
  return surelyFits ? std::optional(builder.size(size->front())) : std::nullopt;
}

Value Tensor::valueIn(graph::Builder &builder) const {
  if (!state->value)
    state->value = materialize(builder);
  return *state->value;
}

/// Nothing here can fail, since the shapes are checked and the elements fit their type.
Value Tensor::materialize(graph::Builder &builder) const {
  if (const std::optional<Value> scalar = scalarIn(builder))
    return *builder.full(shape(), *scalar, type());
  if (const auto *sizes = std::get_if<Shape>(&state->contents)) {
    Values elements;
    for (const SizeExpr &size : *sizes)
      elements.push_back(*builder.full({1}, builder.size(size), ElementType::I64));
    return *builder.astype(*builder.reshape(*builder.concat(elements, 0), shape()), type());
  }
  const auto constantOf = [](const SizeExpr &size) { return *size.constant(); };
  const auto dims = llvm::map_to_vector(shape(), constantOf);
  const auto strides = llvm::map_to_vector(rowMajorStrides(shape()), constantOf);
  const Bytes &bytes = std::get<Bytes>(state->contents);
  return builder.constant({const_cast<char *>(bytes.view.data()), type(), dims, strides},
                          bytes.owner);
}

} // namespace tw::frontend::onnx
