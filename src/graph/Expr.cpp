#include "graph/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// Gives whichever of the two is a plain number the type of the other.
void unify(Expr &a, Expr &b) {
  if (a.value())
    b = a.like(b);
  else
    a = b.like(a);
}

template <typename OnFloats, typename OnSigned = OnFloats, typename OnUnsigned = OnSigned,
          typename OnBools = OnUnsigned>
Expr binary(Expr a, Expr b) {
  unify(a, b);
  if (a.isFloat())
    return a.apply<OnFloats>(b);
  if (a.bits() == 1)
    return a.apply<OnBools>(b);
  return a.isUnsigned() ? a.apply<OnUnsigned>(b) : a.apply<OnSigned>(b);
}

using OnFloat = arith::CmpFPredicate;
using OnInteger = arith::CmpIPredicate;

Expr compare(Expr a, Expr b, OnFloat onFloats, OnInteger onSigned, OnInteger onUnsigned) {
  unify(a, b);
  ImplicitLocOpBuilder &builder = a.builder();
  if (a.isFloat())
    return {builder, arith::CmpFOp::create(builder, onFloats, a.value(), b.value())};
  const OnInteger predicate = a.isUnsigned() ? onUnsigned : onSigned;
  return {builder, arith::CmpIOp::create(builder, predicate, a.value(), b.value())};
}

} // namespace

Expr::Expr(ImplicitLocOpBuilder &builder, mlir::Value value, bool isUnsigned)
    : owner(&builder), ir(value), readsUnsigned(isUnsigned || elementType().isInteger(1)) {}

Type Expr::elementType() const { return getElementTypeOrSelf(ir); }

Type Expr::withElement(Type element) const {
  auto shaped = dyn_cast<ShapedType>(ir.getType());
  return shaped ? shaped.clone(element) : element;
}

Expr Expr::like(const Expr &other) const {
  if (other.ir)
    return other;
  TypedAttr constant;
  if (isFloat())
    constant = FloatAttr::get(
        elementType(), std::visit([](auto n) { return static_cast<double>(n); }, other.number));
  else
    constant =
        IntegerAttr::get(elementType(), APInt(64, std::get<int64_t>(other.number)).trunc(bits()));
  if (auto shaped = dyn_cast<ShapedType>(ir.getType()))
    constant = DenseElementsAttr::get(shaped, ArrayRef<Attribute>(constant));
  return {*owner, arith::ConstantOp::create(*owner, constant), readsUnsigned};
}

Expr Expr::to(Type element, bool isUnsigned) const {
  const auto convert = [&]<typename Op>() {
    return Expr(*owner, Op::create(*owner, withElement(element), ir), isUnsigned);
  };
  if (element == elementType())
    return {*owner, ir, isUnsigned};
  if (element.isInteger(1))
    return *this != 0;
  const int newBits = static_cast<int>(element.getIntOrFloatBitWidth());
  if (isFloat() && isa<FloatType>(element)) {
    if (newBits == bits()) // between f16 and bf16
      return to(owner->getF32Type()).to(element);
    return newBits > bits() ? convert.operator()<arith::ExtFOp>()
                            : convert.operator()<arith::TruncFOp>();
  }
  if (isFloat())
    return isUnsigned ? convert.operator()<arith::FPToUIOp>()
                      : convert.operator()<arith::FPToSIOp>();
  if (isa<FloatType>(element))
    return readsUnsigned ? convert.operator()<arith::UIToFPOp>()
                         : convert.operator()<arith::SIToFPOp>();
  if (newBits < bits())
    return convert.operator()<arith::TruncIOp>();
  return readsUnsigned ? convert.operator()<arith::ExtUIOp>()
                       : convert.operator()<arith::ExtSIOp>();
}

Expr Expr::bitcast(Type element) const {
  return {*owner, arith::BitcastOp::create(*owner, withElement(element), ir)};
}

Expr operator+(Expr a, Expr b) {
  return binary<arith::AddFOp, arith::AddIOp, arith::AddIOp, arith::OrIOp>(a, b);
}
Expr operator-(Expr a, Expr b) { return binary<arith::SubFOp, arith::SubIOp>(a, b); }
Expr operator*(Expr a, Expr b) {
  return binary<arith::MulFOp, arith::MulIOp, arith::MulIOp, arith::AndIOp>(a, b);
}
Expr operator/(Expr a, Expr b) {
  return binary<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(a, b);
}
Expr operator%(Expr a, Expr b) {
  return binary<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(a, b);
}
Expr operator&(Expr a, Expr b) { return binary<arith::AndIOp>(a, b); }
Expr operator|(Expr a, Expr b) { return binary<arith::OrIOp>(a, b); }
Expr operator^(Expr a, Expr b) { return binary<arith::XOrIOp>(a, b); }
Expr operator<<(Expr a, Expr b) { return binary<arith::ShLIOp>(a, b); }
Expr operator>>(Expr a, Expr b) {
  return binary<arith::ShRSIOp, arith::ShRSIOp, arith::ShRUIOp>(a, b);
}
Expr operator-(Expr x) { return x.isFloat() ? x.apply<arith::NegFOp>() : 0 - x; }
Expr operator~(Expr x) { return x ^ -1; }

Expr operator==(Expr a, Expr b) {
  return compare(a, b, OnFloat::OEQ, OnInteger::eq, OnInteger::eq);
}
Expr operator!=(Expr a, Expr b) {
  return compare(a, b, OnFloat::UNE, OnInteger::ne, OnInteger::ne);
}
Expr operator<(Expr a, Expr b) {
  return compare(a, b, OnFloat::OLT, OnInteger::slt, OnInteger::ult);
}
Expr operator<=(Expr a, Expr b) {
  return compare(a, b, OnFloat::OLE, OnInteger::sle, OnInteger::ule);
}
Expr operator>(Expr a, Expr b) {
  return compare(a, b, OnFloat::OGT, OnInteger::sgt, OnInteger::ugt);
}
Expr operator>=(Expr a, Expr b) {
  return compare(a, b, OnFloat::OGE, OnInteger::sge, OnInteger::uge);
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  unify(ifTrue, ifFalse);
  ImplicitLocOpBuilder &builder = condition.builder();
  return {builder,
          arith::SelectOp::create(builder, condition.value(), ifTrue.value(), ifFalse.value()),
          ifTrue.isUnsigned()};
}

Expr maximum(Expr a, Expr b) {
  return binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp, arith::OrIOp>(a, b);
}
Expr minimum(Expr a, Expr b) {
  return binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp, arith::AndIOp>(a, b);
}

Expr abs(Expr x) {
  if (x.isFloat())
    return x.apply<math::AbsFOp>();
  return x.isUnsigned() ? x : x.apply<math::AbsIOp>();
}

Expr copysign(Expr magnitude, Expr sign) { return binary<math::CopySignOp>(magnitude, sign); }

Expr fma(Expr a, Expr b, Expr c) {
  unify(a, b);
  return a.apply<math::FmaOp>(b, c);
}

} // namespace tw::graph
