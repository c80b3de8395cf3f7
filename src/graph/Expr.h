// Writes arith and math ops as C++ formulas. Each operator adds one op, chosen by its operands'
// type:
//
//   Expr relu(Expr x) { return select(x > 0, x, 0); }     // arith.cmpf or cmpi, then arith.select
//
// An Expr is a scalar or a vector. A plain number takes the type of the operand beside it.
#pragma once

#include "mlir/IR/Builders.h"

#include <concepts>
#include <variant>

namespace tw::graph {

class Expr {
public:
  /// MLIR's integers are signless, so `isUnsigned` says how this one is read. i1 always is.
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, bool isUnsigned = false);
  Expr(double number) : number(number) {}
  Expr(std::integral auto number) : number(static_cast<int64_t>(number)) {}

  mlir::Value value() const { return ir; }
  mlir::ImplicitLocOpBuilder &builder() const { return *owner; }
  mlir::Type elementType() const;
  int bits() const { return static_cast<int>(elementType().getIntOrFloatBitWidth()); }
  bool isFloat() const { return mlir::isa<mlir::FloatType>(elementType()); }
  bool isUnsigned() const { return readsUnsigned; }
  Expr asUnsigned() const { return {*owner, ir, true}; }
  Expr asSigned() const { return {*owner, ir, false}; }

  /// A plain number as a constant of this one's type. Any other Expr is left as it is.
  Expr like(const Expr &other) const;
  /// The same number in another element type, as C converts it.
  Expr to(mlir::Type element, bool isUnsigned = false) const;
  /// The same bits in another element type.
  Expr bitcast(mlir::Type element) const;

  /// Adds an `Op` on this and `rest`, whose result is read as this is.
  template <typename Op, typename... Rest>
  Expr apply(const Rest &...rest) const {
    return {*owner, Op::create(*owner, ir, like(rest).ir...), readsUnsigned};
  }

private:
  mlir::Type withElement(mlir::Type element) const;

  mlir::ImplicitLocOpBuilder *owner = nullptr;
  mlir::Value ir;
  bool readsUnsigned = false;
  std::variant<double, int64_t> number; // where there is no `ir`
};

// On bools, + and maximum are "or", and * and minimum are "and". / and % truncate, as in C.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator%(Expr a, Expr b);
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr operator^(Expr a, Expr b);
Expr operator<<(Expr a, Expr b);
Expr operator>>(Expr a, Expr b);
Expr operator-(Expr x);
Expr operator~(Expr x);

// Only != holds for NaN.
Expr operator==(Expr a, Expr b);
Expr operator!=(Expr a, Expr b);
Expr operator<(Expr a, Expr b);
Expr operator<=(Expr a, Expr b);
Expr operator>(Expr a, Expr b);
Expr operator>=(Expr a, Expr b);

/// One of the two choices may be a plain number.
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);
/// NaN goes through both.
Expr maximum(Expr a, Expr b);
Expr minimum(Expr a, Expr b);
Expr abs(Expr x);
Expr copysign(Expr magnitude, Expr sign);
/// a * b + c, rounded once.
Expr fma(Expr a, Expr b, Expr c);

} // namespace tw::graph
