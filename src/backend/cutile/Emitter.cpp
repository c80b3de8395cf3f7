#include "backend/cutile/Emitter.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace tw::cutile {

ValueType Emitter::convert(mlir::Type type) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  auto tile = mlir::dyn_cast<mlir::TensorType>(type);
  return {.element = element.isIndex()    ? types.getI64Type()
                     : element.isFloat(8) ? types.getI8Type()
                                          : element,
          .shape = tile ? tile.getShape().vec() : Extents(),
          .holdsPointers = mlir::isa<mlir::MemRefType>(type)};
}

Ids Emitter::of(mlir::ValueRange olds) const {
  Ids values;
  for (const mlir::Value old : olds)
    values.push_back(of(old));
  return values;
}

Ids Emitter::declare(const std::vector<ValueType> &valueTypes) {
  Ids values(valueTypes.size());
  std::iota(values.begin(), values.end(), entry.types.size());
  llvm::append_range(entry.types, valueTypes);
  return values;
}

Id Emitter::addParameter(const ValueType &type) {
  return entry.body.arguments.emplace_back(declare({type}).front());
}

Ids Emitter::add(const OpKind &kind, const std::vector<ValueType> &results,
                 std::vector<Ids> operands, const std::vector<OpAttribute> &attributes,
                 std::vector<Region> regions) {
  Op op{.kind = kind,
        .results = declare(results),
        .attributes = {kind.options.begin(), kind.options.end()},
        .operands = std::move(operands),
        .regions = std::move(regions)};
  llvm::append_range(op.attributes, attributes);
  return current->ops.emplace_back(std::move(op)).results;
}

Id Emitter::emit(const OpKind &kind, const ValueType &result, Ids operands,
                 const std::vector<OpAttribute> &attributes) {
  return add(kind, {result}, {std::move(operands)}, attributes).front();
}

Id Emitter::apply(const OpKind &kind, const Ids &operands) {
  return emit(kind, typeOf(operands.front()), operands);
}

Id Emitter::cast(const OpKind &kind, Id value, mlir::Type element) {
  ValueType type = typeOf(value);
  return std::exchange(type.element, element) == element ? value : emit(kind, type, {value});
}

Region Emitter::region(const std::vector<ValueType> &arguments, const OpKind &exit, Body body) {
  Region inner{declare(arguments)};
  Region *const outer = std::exchange(current, &inner);
  add(exit, {}, {body(inner.arguments)});
  current = outer;
  return inner;
}

Ids Emitter::loop(Id lower, Id upper, Id step, const Ids &carried, Body body) {
  Ids operands{lower, upper, step};
  std::vector<ValueType> arguments{typeOf(lower)};
  for (const Id value : carried) {
    operands.push_back(value);
    arguments.push_back(typeOf(value));
  }
  return add(op::kFor, {arguments.begin() + 1, arguments.end()}, {operands}, {},
             {region(arguments, op::kContinue, body)});
}

Id Emitter::constant(mlir::TypedAttr scalar, const Extents &shape) {
  if (scalar.getType().isIndex())
    scalar = types.getI64IntegerAttr(mlir::cast<mlir::IntegerAttr>(scalar).getInt());
  if (auto real = mlir::dyn_cast<mlir::FloatAttr>(scalar); real && real.getType().isFloat(8))
    scalar = types.getIntegerAttr(types.getI8Type(), real.getValue().bitcastToAPInt());
  return emit(op::kConstant, {.element = scalar.getType(), .shape = shape}, {}, {Splat{scalar}});
}

Id Emitter::resize(Id value, mlir::Type element, bool isUnsigned) {
  const bool narrows =
      element.getIntOrFloatBitWidth() < typeOf(value).element.getIntOrFloatBitWidth();
  return cast(narrows ? op::kTruncI : isUnsigned ? op::kExtUI : op::kExtSI, value, element);
}

Id Emitter::reshape(Id value, const Extents &shape) {
  ValueType type = typeOf(value);
  return std::exchange(type.shape, shape) == shape ? value : emit(op::kReshape, type, {value});
}

Id Emitter::swapDims(Id value, int64_t first, int64_t second) {
  if (first == second)
    return value;
  ValueType type = typeOf(value);
  Extents dims(type.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  std::swap(dims[first], dims[second]);
  std::swap(type.shape[first], type.shape[second]);
  return emit(op::kPermute, type, {value}, {Permutation{dims}});
}

Id Emitter::broadcast(Id value, const Extents &shape, llvm::ArrayRef<int64_t> dims) {
  Extents spread(shape.size(), 1);
  for (const int64_t dim : dims)
    spread[dim] = shape[dim];
  value = reshape(value, spread);
  ValueType type = typeOf(value);
  type.shape = shape;
  return spread == shape ? value : emit(op::kBroadcast, type, {value});
}

Id Emitter::slice(Id value, int64_t dim, Id position) {
  ValueType type = typeOf(value);
  type.shape[dim] = 1;
  Ids operands(1 + type.shape.size(), count(0));
  operands.front() = value;
  operands[1 + dim] = position;
  const Id extracted = emit(op::kExtract, type, operands);
  type.shape.erase(type.shape.begin() + dim);
  return reshape(extracted, type.shape);
}

Id Emitter::multipleOf(Id value, int64_t divisor) {
  constexpr int64_t kLargestUseful = 1024;
  divisor = std::gcd(divisor, kLargestUseful); // It has to be a power of two.
  return divisor == 1 ? value : emit(op::kAssume, typeOf(value), {value}, {DivisibleBy{divisor}});
}

Id Emitter::bounded(Id value, int64_t least, int64_t most) {
  return emit(op::kAssume, typeOf(value), {value}, {Bounded{least, most}});
}

} // namespace tw::cutile
