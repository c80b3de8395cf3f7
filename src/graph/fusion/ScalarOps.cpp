#include "graph/fusion/ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::graph {
namespace {

bool isNarrowFloat(Type type) { return type.isFloat(8) || type.isFloat(16); }

Value integer(ImplicitLocOpBuilder &builder, Type type, int64_t value) {
  const APInt bits = APInt(64, value, /*isSigned=*/true).trunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(builder, IntegerAttr::get(type, bits));
}

Value equals(ImplicitLocOpBuilder &builder, Value value, int64_t number) {
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, value,
                                             integer(builder, value.getType(), number));
}

Value select(ImplicitLocOpBuilder &builder, Value condition, Value chosen, Value otherwise) {
  return builder.createOrFold<arith::SelectOp>(condition, chosen, otherwise);
}

Value copyOf(ImplicitLocOpBuilder &builder, Operation *op, ValueRange operands, Type type) {
  Operation *copy = builder.insert(op->clone());
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  if (auto flagged = dyn_cast<arith::ArithFastMathInterface>(copy))
    copy->setAttr(flagged.getFastMathAttrName(),
                  builder.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::none));
  if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(copy))
    copy->setAttr(
        flagged.getIntegerOverflowAttrName(),
        builder.getAttr<arith::IntegerOverflowFlagsAttr>(arith::IntegerOverflowFlags::none));
  copy->removeAttr("isExact");
  return copy->getResult(0);
}

/// Hardware traps on a divisor of 0, and on -1 with the least dividend.
Value emitDivision(ImplicitLocOpBuilder &builder, Operation *op, Value dividend, Value divisor) {
  const Type type = dividend.getType();
  const Value zero = integer(builder, type, 0);
  const Value byZero = equals(builder, divisor, 0);
  const bool isSigned = !isa<arith::DivUIOp, arith::CeilDivUIOp, arith::RemUIOp>(op);
  const Value byMinusOne =
      isSigned ? equals(builder, divisor, -1) : integer(builder, builder.getI1Type(), 0);
  const Value traps = builder.createOrFold<arith::OrIOp>(byZero, byMinusOne);
  const Value result = copyOf(
      builder, op, {dividend, select(builder, traps, integer(builder, type, 1), divisor)}, type);
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return result;
  const Value negated = arith::SubIOp::create(builder, zero, dividend);
  return select(builder, byZero, zero, select(builder, byMinusOne, negated, result));
}

Value emitShift(ImplicitLocOpBuilder &builder, Operation *op, Value value, Value amount) {
  const Type type = value.getType();
  const Value most = integer(builder, type, type.getIntOrFloatBitWidth() - 1);
  const Value shifted =
      copyOf(builder, op, {value, builder.createOrFold<arith::MinUIOp>(amount, most)}, type);
  if (isa<arith::ShRSIOp>(op))
    return shifted;
  return select(builder,
                builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ugt, amount, most),
                integer(builder, type, 0), shifted);
}

Value emitIndexCast(ImplicitLocOpBuilder &builder, Operation *op, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() > type.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(builder, type, value);
  if (isa<arith::IndexCastOp>(op))
    return arith::ExtSIOp::create(builder, type, value);
  return arith::ExtUIOp::create(builder, type, value);
}

TypedAttr widened(TypedAttr constant) {
  const Type type = computeTypeOf(constant.getType());
  if (type == constant.getType())
    return constant;
  if (auto number = dyn_cast<FloatAttr>(constant))
    return FloatAttr::get(type, number.getValueAsDouble());
  return IntegerAttr::get(type, cast<IntegerAttr>(constant).getInt());
}

} // namespace

Type computeTypeOf(Type type) {
  return isNarrowFloat(type) ? Float32Type::get(type.getContext())
         : type.isIndex()    ? IntegerType::get(type.getContext(), 64)
                             : type;
}

Type storageTypeOf(Type type) {
  if (type.isInteger(1))
    return IntegerType::get(type.getContext(), 8);
  return isNarrowFloat(type) ? type : computeTypeOf(type);
}

Value afterLoad(ImplicitLocOpBuilder &builder, Value stored, Type type) {
  if (type.isInteger(1))
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, stored,
                                 integer(builder, stored.getType(), 0));
  return isNarrowFloat(type) ? arith::ExtFOp::create(builder, computeTypeOf(type), stored) : stored;
}

Value beforeStore(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (type.isInteger(1))
    return arith::ExtUIOp::create(builder, storageTypeOf(type), value);
  return isNarrowFloat(type) ? builder.createOrFold<arith::TruncFOp>(type, value) : value;
}

Result<Value> emitScalarOp(ImplicitLocOpBuilder &builder, Operation *op, ValueRange operands) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return arith::ConstantOp::create(builder, widened(constant.getValue())).getResult();
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1 ||
      !isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return fail(ErrorKind::Unsupported, "'{}' is not supported inside a kernel",
                op->getName().getStringRef().str());

  const Type declared = op->getResult(0).getType();
  const Type type = computeTypeOf(declared);
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
          arith::CeilDivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return emitDivision(builder, op, operands[0], operands[1]);
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
    return emitShift(builder, op, operands[0], operands[1]);
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return emitIndexCast(builder, op, operands[0], type);
  if (isa<arith::ExtFOp>(op) && operands[0].getType() == type)
    return operands[0];
  if (isa<arith::BitcastOp>(op)) {
    const Type from = op->getOperand(0).getType();
    const Value exact = isNarrowFloat(from) ? beforeStore(builder, operands[0], from) : operands[0];
    const Value cast = builder.createOrFold<arith::BitcastOp>(declared, exact);
    return isNarrowFloat(declared) ? afterLoad(builder, cast, declared) : cast;
  }
  if (isa<arith::TruncFOp>(op) && isNarrowFloat(declared))
    return afterLoad(builder, beforeStore(builder, operands[0], declared), declared);
  const Value result = copyOf(builder, op, operands, type);
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) && isNarrowFloat(declared))
    return afterLoad(builder, beforeStore(builder, result, declared), declared);
  return result;
}

Value emitReduce(ImplicitLocOpBuilder &builder, kernel::Combiner combiner, Value term,
                 bool isInner) {
  using enum kernel::Combiner;
  const Type type = term.getType();
  if (!type.isInteger(1))
    return kernel::ReduceOp::create(builder, combiner, term, isInner);
  // Read as signed, true is -1.
  combiner = combiner == Max ? And : combiner == Min ? Or : combiner;
  const Value bytes =
      kernel::ReduceOp::create(builder, combiner, beforeStore(builder, term, type), isInner);
  return arith::TruncIOp::create(builder, type, bytes);
}

} // namespace tw::graph
