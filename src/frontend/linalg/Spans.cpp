#include "frontend/linalg/Spans.h"

#include "support/SizeBounds.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::frontend {
namespace {

using End = std::optional<SizeExpr>;

End sum(const End &a, const End &b) { return a && b ? End(*a + *b) : End(); }
Span sum(const Span &a, const Span &b) {
  return {sum(a.least, b.least), sum(a.greatest, b.greatest)};
}

Span scaled(const Span &span, int64_t factor) {
  const auto scale = [&](const End &end) { return end ? End(*end * factor) : End(); };
  return factor < 0 ? Span{scale(span.greatest), scale(span.least)}
                    : Span{scale(span.least), scale(span.greatest)};
}

std::optional<int64_t> constantOf(const Span &span) {
  return span.least && span.least == span.greatest ? span.least->constant() : std::nullopt;
}

Span product(const Span &a, const Span &b) {
  if (const std::optional<int64_t> factor = constantOf(b))
    return scaled(a, *factor);
  return constantOf(a) ? scaled(b, *constantOf(a)) : Span();
}

Span quotient(const Span &a, const Span &b) {
  if (!a.isNeverNegative() || constantOf(b).value_or(0) <= 0)
    return {};
  return {0, a.greatest ? End(floorDiv(*a.greatest, *b.least)) : End()};
}

Span remainder(const Span &divisor) {
  return divisor.isNeverNegative() ? Span{0, sum(divisor.greatest, End(-1))} : Span();
}

/// Of an end of a minimum or maximum: the one that is known if the other is not.
End either(const End &a, const End &b, SizeExpr (*join)(const SizeExpr &, const SizeExpr &)) {
  return a && b ? End(join(*a, *b)) : a ? a : b;
}

Span minimum(const Span &a, const Span &b) {
  return {a.least && b.least ? End(min(*a.least, *b.least)) : End(),
          either(a.greatest, b.greatest, min)};
}

Span maximum(const Span &a, const Span &b) {
  return {either(a.least, b.least, max),
          a.greatest && b.greatest ? End(max(*a.greatest, *b.greatest)) : End()};
}

} // namespace

bool Span::isNeverNegative() const { return least && isAlwaysAtMost(0, *least); }

bool Span::isWithin(const SizeExpr &size) const {
  return isNeverNegative() && greatest && isAlwaysAtMost(*greatest + 1, size);
}

Span spanOf(AffineExpr index, const Shape &loopSizes) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return {0, loopSizes[loop.getPosition()] - 1};
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return {constant.getValue(), constant.getValue()};
  if (index.getKind() != AffineExprKind::Add && index.getKind() != AffineExprKind::Mul)
    return {};
  const auto binary = cast<AffineBinaryOpExpr>(index);
  const Span left = spanOf(binary.getLHS(), loopSizes);
  const Span right = spanOf(binary.getRHS(), loopSizes);
  return index.getKind() == AffineExprKind::Add ? sum(left, right) : product(left, right);
}

Span spanOf(Operation *op, ArrayRef<Span> operands) {
  const Type type = op->getResult(0).getType();
  if (!type.isIndex() && !type.isInteger(64))
    return {};
  if (isa<arith::IndexCastOp, arith::ExtSIOp>(op))
    return operands[0];
  if (operands.size() != 2)
    return {};
  const Span &a = operands[0];
  const Span &b = operands[1];
  return llvm::TypeSwitch<Operation *, Span>(op)
      .Case([&](arith::AddIOp) { return sum(a, b); })
      .Case([&](arith::SubIOp) { return sum(a, scaled(b, -1)); })
      .Case([&](arith::MulIOp) { return product(a, b); })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
          [&](auto) { return quotient(a, b); })
      .Case([&](arith::RemUIOp) { return remainder(b); })
      .Case([&](arith::RemSIOp) { return a.isNeverNegative() ? remainder(b) : Span(); })
      .Case([&](arith::MinSIOp) { return minimum(a, b); })
      .Case([&](arith::MaxSIOp) { return maximum(a, b); })
      .Default(Span());
}

} // namespace tw::frontend
