#include "backend/cutile/Elementwise.h"
#include "backend/math/Floats.h"
#include "backend/math/VectorMath.h"
#include "backend/simt/Patterns.h"
#include "graph/Kernel.h"
#include "tile/TileDialect.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tw::cutile {
namespace {

using namespace vector_math;

template <typename Op>
bool mayFuse(Op op) {
  return op && bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::contract);
}

/// tileiras rounds each op as it is written. Empty unless one term is a product that may fuse.
template <typename Sum>
std::optional<Expr> fused(Sum sum, ImplicitLocOpBuilder &builder) {
  for (const int side : {0, 1}) {
    auto product = sum->getOperand(side).template getDefiningOp<arith::MulFOp>();
    if (!mayFuse(sum) || !mayFuse(product) || !product->hasOneUse())
      continue;
    Expr factor(builder, product.getLhs());
    Expr other(builder, sum->getOperand(1 - side));
    if (std::is_same_v<Sum, arith::SubFOp>)
      (side == 0 ? other : factor) = -(side == 0 ? other : factor);
    return fma(factor, Expr(builder, product.getRhs()), other);
  }
  return std::nullopt;
}

Expr withSign(Expr magnitude, Expr sign) { return withSignOf(sign, abs(magnitude)); }

/// From 2^23 on, every f32 is whole.
Expr roundedToEven(Expr x) {
  const double whole = std::ldexp(1, fractionBits(x));
  return select(abs(x) < whole, withSign(abs(x) + whole - whole, x), x);
}

/// CUDA Tile leaves NaN and all that is out of range undefined.
Expr saturated(Expr x, Type type, bool isUnsigned) {
  const unsigned bits = type.getIntOrFloatBitWidth();
  const double beyond = std::ldexp(1, static_cast<int>(isUnsigned ? bits : bits - 1));
  const double least = isUnsigned ? 0 : -beyond;
  const Expr safe = select((x > least) & (x < beyond), x, 0);
  const Expr whole = type.isInteger(1) ? abs(safe) >= 1 : safe.to(type, isUnsigned);
  const int64_t most = isUnsigned ? -1 : llvm::maxIntN(bits);
  return select(x >= beyond, most, select(x <= least, ~most, whole));
}

/// Adds neighbouring fields of bits, from single bits up.
Expr onesIn(Expr x) {
  x = x.asUnsigned();
  for (int width = 1; width < x.bits(); width *= 2) {
    const uint64_t lowHalves = ~uint64_t{0} / ((uint64_t{1} << width) + 1);
    x = (x & lowHalves) + ((x >> width) & lowHalves);
  }
  return x;
}

Expr leadingZerosOf(Expr x) {
  x = x.asUnsigned();
  for (int shift = 1; shift < x.bits(); shift *= 2)
    x = x | (x >> shift);
  return onesIn(~x);
}

/// Squares and multiplies for each bit of the exponent's type.
Expr powerOfInteger(Expr base, Expr exponent) {
  ImplicitLocOpBuilder &builder = base.builder();
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  // Of the negative powers, only those of 1 and -1 are not 0.
  const Expr isNegative = exponent < 0;
  const SmallVector<Value> start{base.like(1).value(), base.value(),
                                 select(isNegative, exponent & 1, exponent).value()};
  auto step = [](OpBuilder &nested, Location loc, Value, ValueRange state) {
    ImplicitLocOpBuilder inner(loc, nested);
    const Expr product(inner, state[0]), square(inner, state[1]), rest(inner, state[2]);
    scf::YieldOp::create(inner,
                         ValueRange{select((rest & 1) != 0, product * square, product).value(),
                                    (square * square).value(), (rest >> 1).value()});
  };
  auto loop = scf::ForOp::create(builder, index(0), index(base.bits()), index(1), start, step);
  return select(isNegative & (abs(base) != 1), 0, Expr(builder, loop.getResult(0)));
}

/// The comparisons that ask only about NaN, or nothing.
std::optional<Expr> comparedForNan(arith::CmpFPredicate predicate, Expr x, Expr y) {
  using enum arith::CmpFPredicate;
  if (predicate == AlwaysTrue || predicate == AlwaysFalse)
    return (x == y).like(predicate == AlwaysTrue);
  if (predicate == ORD)
    return (x == x) & (y == y); // NOLINT(misc-redundant-expression)
  if (predicate == UNO)
    return (x != x) | (y != y); // NOLINT(misc-redundant-expression)
  return std::nullopt;
}

Expr approximateExp(Expr x) {
  const Value exponent = (x * std::numbers::log2e).value();
  return {x.builder(), math::Exp2Op::create(x.builder(), exponent,
                                            arith::FastMathFlagsAttr::get(
                                                exponent.getContext(), arith::FastMathFlags::afn))};
}

/// Empty for an op that stays.
std::optional<Expr> formulaFor(Operation *op, ImplicitLocOpBuilder &builder) {
  auto x = [&](int operand = 0) { return Expr(builder, op->getOperand(operand)); };
  return llvm::TypeSwitch<Operation *, std::optional<Expr>>(op)
      .Case<arith::AddFOp, arith::SubFOp>([&](auto sum) { return fused(sum, builder); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto cast) {
        return saturated(x(), getElementTypeOrSelf(cast.getType()), isa<arith::FPToUIOp>(op));
      })
      .Case([&](arith::CmpFOp test) { return comparedForNan(test.getPredicate(), x(), x(1)); })
      .Case([&](math::ExpOp exp) {
        return simt::isRoundedWeight(exp) ? std::optional(approximateExp(x())) : std::nullopt;
      })
      .Case([&](math::CopySignOp) { return withSign(x(), x(1)); })
      .Case([&](math::TruncOp) { return withSign(abs(x()).apply<math::FloorOp>(), x()); })
      .Case([&](math::RoundEvenOp) { return roundedToEven(x()); })
      .Case([&](math::CtPopOp) { return onesIn(x()); })
      .Case([&](math::CountLeadingZerosOp) { return leadingZerosOf(x()); })
      .Case([&](math::CountTrailingZerosOp) { return onesIn(~x() & (x() - 1)); })
      .Case([&](math::IPowIOp) { return powerOfInteger(x(), x(1)); })
      .Default(std::nullopt);
}

/// The CPU's formulas serve where they have no loop. They also round an f64 only once.
bool takesSharedFormula(Operation *op) {
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    return getElementTypeOrSelf(narrowing.getIn()).isF64();
  return isa<math::MathDialect>(op->getDialect()) && !hasCounterpart(op) && !isa<math::IPowIOp>(op);
}

/// An f16 holds every 8-bit float, and takes it to the tensor cores.
void multiplyFloat8AsHalves(tile::DotOp dot) {
  auto isFloat8 = [](Value operand) {
    return getElementTypeOrSelf(kernel::beforeWidening(operand)).isFloat(8);
  };
  if (!isFloat8(dot.getLhs()) || !isFloat8(dot.getRhs()) || !dot.getType().getElementType().isF32())
    return;
  ImplicitLocOpBuilder builder(dot.getLoc(), dot);
  for (OpOperand *operand : {&dot.getLhsMutable(), &dot.getRhsMutable()})
    operand->set(Expr(builder, operand->get()).to(builder.getF16Type()).value());
  dot.setTf32(false);
}

SmallVector<Operation *> elementwiseOpsOf(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (op->hasTrait<OpTrait::Elementwise>())
      ops.push_back(op);
  });
  return ops;
}

} // namespace

Status expandElementwise(func::FuncOp function) {
  function.getContext()->loadDialect<math::MathDialect>();
  function.walk(multiplyFloat8AsHalves);
  TW_CHECK(expandFloat8Casts(function));
  for (Operation *op : elementwiseOpsOf(function))
    if (takesSharedFormula(op))
      TW_CHECK(expandMath(op));
  for (Operation *op : elementwiseOpsOf(function)) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (const std::optional<Expr> formula = formulaFor(op, builder)) {
      op->getResult(0).replaceAllUsesWith(formula->value());
      op->erase();
    }
  }
  return {};
}

} // namespace tw::cutile
