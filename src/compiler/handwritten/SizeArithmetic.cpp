#include "compiler/handwritten/SizeArithmetic.h"

#include "mlir/Dialect/Index/IR/IndexOps.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

/// Longer ones are left to a kernel. Selections multiply the terms of an expression.
constexpr size_t kLongestText = 500;

using Operands = std::span<const SizeExpr>;

SizeExpr isLess(const SizeExpr &a, const SizeExpr &b) { return min(max(b - a, 0), 1); }
SizeExpr differs(const SizeExpr &a, const SizeExpr &b) { return isLess(a, b) + isLess(b, a); }
SizeExpr towardZero(Operands x) {
  return floorDiv(max(x[0], 0), x[1]) - floorDiv(max(0 - x[0], 0), x[1]);
}

SizeExpr sum(Operands x) { return x[0] + x[1]; }
SizeExpr difference(Operands x) { return x[0] - x[1]; }
SizeExpr product(Operands x) { return x[0] * x[1]; }
SizeExpr least(Operands x) { return min(x[0], x[1]); }
SizeExpr greatest(Operands x) { return max(x[0], x[1]); }
SizeExpr down(Operands x) { return floorDiv(x[0], x[1]); }
SizeExpr up(Operands x) { return ceilDiv(x[0], x[1]); }
SizeExpr modulo(Operands x) { return x[0] - down(x) * x[1]; }
SizeExpr rest(Operands x) { return x[0] - towardZero(x) * x[1]; }
SizeExpr same(Operands x) { return x[0]; }

struct Rule {
  std::string_view inArith;
  std::string_view inIndex;
  SizeExpr (*formula)(Operands);
  bool isUnsigned = false;
  bool divides = false;
};

constexpr std::array kRules = std::to_array<Rule>({
    {"addi", "add", sum},
    {"subi", "sub", difference},
    {"muli", "mul", product},
    {"minsi", "mins", least},
    {"maxsi", "maxs", greatest},
    {"minui", "minu", least, true},
    {"maxui", "maxu", greatest, true},
    {"divsi", "divs", towardZero, false, true},
    {"divui", "divu", down, true, true},
    {"floordivsi", "floordivs", down, false, true},
    {"ceildivsi", "ceildivs", up, false, true},
    {"ceildivui", "ceildivu", up, true, true},
    {"remsi", "rems", rest, false, true},
    {"remui", "remu", modulo, true, true},
    {"index_cast", "casts", same},
    {"index_castui", "castu", same, true},
    {"extsi", "", same},
    {"extui", "", same, true},
    {"trunci", "", same},
});

const Rule *ruleFor(Operation *op) {
  const StringRef dialect = op->getName().getDialectNamespace();
  const auto *rule = std::ranges::find(kRules, std::string_view(op->getName().stripDialect()),
                                       dialect == "index" ? &Rule::inIndex : &Rule::inArith);
  return (dialect == "index" || dialect == "arith") && rule != kRules.end() ? rule : nullptr;
}

SizeExpr truthOf(const Guard &guard) {
  return guard.kind == Guard::Kind::Equal ? 1 - differs(guard.left, guard.right)
                                          : isLess(guard.left, guard.right + 1);
}

std::optional<SizeExpr> onTruthValues(Operation *op, Operands x) {
  if (isa<arith::AndIOp>(op))
    return x[0] * x[1];
  if (isa<arith::OrIOp>(op))
    return max(x[0], x[1]);
  if (isa<arith::XOrIOp>(op))
    return x[0] + x[1] - 2 * x[0] * x[1];
  if (isa<arith::SelectOp>(op))
    return x[2] + x[0] * (x[1] - x[2]);
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp>(op))
    return x[0];
  return std::nullopt;
}

std::optional<SizeExpr> shifted(Operation *op, Operands x) {
  const int64_t bits = x[1].constant().value_or(-1);
  if (bits < 0 || bits > 62)
    return std::nullopt;
  const int64_t factor = int64_t{1} << bits;
  return isa<arith::ShLIOp>(op) ? x[0] * factor : floorDiv(x[0], factor);
}

std::optional<SizeExpr> valueOf(Operation *op, Operands x, std::vector<Guard> &conditions) {
  const auto readAsUnsigned = [&] {
    for (const SizeExpr &operand : x)
      conditions.push_back(atMost(0, operand));
  };
  if (op->getOperand(0).getType().isInteger(1))
    return onTruthValues(op, x);
  if (isa<arith::CmpIOp, index::CmpOp>(op)) {
    const StringRef predicate = isa<index::CmpOp>(op)
                                    ? stringifyEnum(cast<index::CmpOp>(op).getPred())
                                    : stringifyEnum(cast<arith::CmpIOp>(op).getPredicate());
    if (predicate.starts_with("u"))
      readAsUnsigned();
    return predicate == "ne" ? differs(x[0], x[1]) : truthOf(guardOf(predicate, x[0], x[1]));
  }
  if (op->getResult(0).getType().isInteger(1))
    return std::nullopt;
  if (isa<arith::ShRUIOp>(op))
    readAsUnsigned();
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
    return shifted(op, x);

  const Rule *rule = ruleFor(op);
  if (rule == nullptr)
    return std::nullopt;
  if (rule->isUnsigned)
    readAsUnsigned();
  if (rule->divides)
    conditions.push_back(atMost(1, x[1]));
  return rule->formula(x);
}

} // namespace

std::optional<SizeResult> evaluateOnSizes(Operation *op, Operands operands) {
  if (operands.empty() || op->getNumResults() != 1 || !op->getResult(0).getType().isIntOrIndex())
    return std::nullopt;
  std::vector<Guard> conditions;
  const std::optional<SizeExpr> value = valueOf(op, operands, conditions);
  if (!value || value->str().size() > kLongestText)
    return std::nullopt;
  if (const Type type = op->getResult(0).getType(); !type.isInteger(1))
    llvm::append_range(conditions, fitsType(*value, type));
  return SizeResult{*value, std::move(conditions)};
}

bool divides(Operation *op) {
  const Rule *rule = ruleFor(op);
  return rule != nullptr && rule->divides;
}

Guard guardOf(StringRef predicate, const SizeExpr &a, const SizeExpr &b) {
  if (predicate == "eq")
    return {Guard::Kind::Equal, a, b};
  if (predicate == "ne")
    return atMost(1, differs(a, b));
  const int gap = predicate.ends_with("t") ? 1 : 0;
  return predicate[1] == 'l' ? atMost(a + gap, b) : atMost(b + gap, a);
}

std::vector<Guard> fitsType(const SizeExpr &value, Type type) {
  if (type.isIndex() || type.getIntOrFloatBitWidth() >= 64)
    return {};
  if (type.isInteger(1))
    return {atMost(0, value), atMost(value, 1)};
  const unsigned bits = type.getIntOrFloatBitWidth();
  return {atMost(llvm::minIntN(bits), value), atMost(value, llvm::maxIntN(bits))};
}

} // namespace tw::handwritten
