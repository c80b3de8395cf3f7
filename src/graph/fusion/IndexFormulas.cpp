#include "graph/fusion/IndexFormulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// With numbers this small, an index is far from where integers wrap.
bool isSmall(const SizeExpr &index) {
  auto fits = [](int64_t number) { return llvm::isInt<32>(number); };
  return fits(index.constantTerm()) &&
         llvm::all_of(index.symbolicTerms(), [&](const SizeExpr::Term &term) {
           return fits(term.coefficient) && term.factors.size() <= 2;
         });
}

} // namespace

SizesAttr IndexFormulas::at(const SizeExpr &index) const {
  return SizesAttr::get(builder.getContext(), coefficientsOf(index, axisSizes.size()));
}

Value IndexFormulas::valueOf(const SizeExpr &index) {
  const Value value = kernel::IndexOp::create(builder, builder.getI64Type(), at(index));
  indices[value] = index;
  return value;
}

Value IndexFormulas::narrowValueOf(const SizeExpr &index) {
  const Value value = kernel::IndexOp::create(builder, builder.getI32Type(), at(index));
  if (isAlwaysWithin(index - INT32_MIN, int64_t{1} << 32))
    indices[value] = index;
  return value;
}

std::optional<SizeExpr> IndexFormulas::indexOf(Value value) const {
  if (const auto found = indices.find(value); found != indices.end())
    return found->second;
  const std::optional<int64_t> constant = getConstantIntValue(value);
  return constant && isSmall(*constant) ? std::optional<SizeExpr>(*constant) : std::nullopt;
}

bool IndexFormulas::isAlwaysWithin(const SizeExpr &index, const SizeExpr &size) const {
  const Shape coefficients = coefficientsOf(index, axisSizes.size());
  SizeExpr least = coefficients.back();
  SizeExpr most = least;
  for (auto [coefficient, axisSize] : llvm::zip(coefficients, axisSizes)) {
    if (!coefficient.constant())
      return false;
    SizeExpr &end = *coefficient.constant() < 0 ? least : most;
    end = end + coefficient * (axisSize - 1);
  }
  return least.constant().value_or(-1) >= 0 && (size - most).constant().value_or(0) > 0;
}

Value IndexFormulas::rangeCheck(const SizeExpr &index, const SizeExpr &size) {
  if (isAlwaysWithin(index, size))
    return {};
  return kernel::WithinOp::create(builder, at(index), SizesAttr::get(builder.getContext(), {size}));
}

Value IndexFormulas::foldComparison(Operation *op, const SizeExpr &difference) {
  auto isNotNegative = [&](const SizeExpr &index) {
    return kernel::WithinOp::create(builder, at(index), SizesAttr());
  };
  switch (cast<arith::CmpIOp>(op).getPredicate()) {
  case arith::CmpIPredicate::sge:
    return isNotNegative(difference);
  case arith::CmpIPredicate::sgt:
    return isNotNegative(difference - 1);
  case arith::CmpIPredicate::sle:
    return isNotNegative(difference * -1);
  case arith::CmpIPredicate::slt:
    return isNotNegative(difference * -1 - 1);
  case arith::CmpIPredicate::eq:
    return rangeCheck(difference, 1);
  default:
    return {};
  }
}

Value IndexFormulas::fold(Operation *op, ValueRange operands) {
  if (llvm::none_of(operands, [&](Value operand) { return indices.contains(operand); }))
    return {};
  const std::optional<SizeExpr> a = indexOf(operands.front());
  const std::optional<SizeExpr> b = indexOf(operands.back());
  if (!a || !b || operands.size() > 2)
    return {};
  const Type type = op->getResult(0).getType();
  if (isa<arith::CmpIOp>(op))
    return foldComparison(op, *a - *b);
  if (isa<arith::SIToFPOp>(op) && type.isF32()) {
    const Value narrow = narrowValueOf(*a);
    return indices.contains(narrow) ? arith::SIToFPOp::create(builder, type, narrow) : Value();
  }

  std::optional<SizeExpr> result;
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    result = a;
  else if (isa<arith::AddIOp, arith::SubIOp>(op))
    result = isa<arith::AddIOp>(op) ? *a + *b : *a - *b;
  else if (isa<arith::MulIOp>(op) && (axesIn({*a}) == 0 || axesIn({*b}) == 0))
    result = *a * *b;
  if (!result || !isSmall(*result))
    return {};
  if (type.isInteger(32))
    return narrowValueOf(*result);
  return type.isIndex() || type.isInteger(64) ? valueOf(*result) : Value();
}

} // namespace tw::graph
