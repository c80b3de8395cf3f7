#include "frontend/onnx/KnownFunctions.h"

#include "support/SizeBounds.h"

#include <algorithm>
#include <cmath>

namespace tw::frontend::onnx {
namespace {

using Sizes = std::span<const SizeExpr>;
using Numbers = std::span<const double>;
using MaybeSize = std::optional<SizeExpr>;

/// Sizes saturate where integers wrap, so arithmetic keeps away from the ends of their range.
bool isModerate(const SizeExpr &size) {
  constexpr int64_t kLimit = int64_t{1} << 62;
  const auto isWithin = [](int64_t number) { return number > -kLimit && number < kLimit; };
  return isWithin(size.constantTerm()) &&
         std::ranges::all_of(size.symbolicTerms(), isWithin, &SizeExpr::Term::coefficient);
}

SizeExpr isLess(const SizeExpr &a, const SizeExpr &b) {
  if (a.constant() && b.constant())
    return *a.constant() < *b.constant() ? 1 : 0;
  return lesser(greater(b - a, 0), 1);
}

SizeExpr isEqual(const SizeExpr &a, const SizeExpr &b) { return 1 - isLess(a, b) - isLess(b, a); }

MaybeSize choose(const SizeExpr &condition, const SizeExpr &a, const SizeExpr &b) {
  if (condition.constant())
    return condition == 0 ? b : a;
  return isModerate(a) && isModerate(b) ? MaybeSize(b + condition * (a - b)) : std::nullopt;
}

MaybeSize extreme(const SizeExpr &a, const SizeExpr &b, bool isMaximum) {
  if (a.constant() && b.constant())
    return (*a.constant() < *b.constant()) == isMaximum ? b : a;
  return isMaximum ? greater(a, b) : lesser(a, b);
}

MaybeSize divide(const SizeExpr &a, const SizeExpr &b) {
  if (b == 0)
    return std::nullopt;
  if (const MaybeSize exact = a.divideExactly(b))
    return exact;
  if (isAlwaysAtMost(0, b))
    return floorDiv(greater(a, 0), b) - floorDiv(greater(0 - a, 0), b);
  return isAlwaysAtMost(b, 0) ? divide(0 - a, 0 - b) : std::nullopt;
}

MaybeSize power(const SizeExpr &base, const SizeExpr &exponent) {
  const int64_t count = exponent.constant().value_or(-1);
  if (count < 0 || count > (base.constant() ? 62 : 2))
    return std::nullopt;
  return elementCount(Shape(count, base));
}

MaybeSize remainder(const SizeExpr &a, const SizeExpr &b) {
  return b == 0 ? std::nullopt : MaybeSize(a - floorDiv(a, b) * b);
}

MaybeSize unchanged(Sizes x) { return x[0]; }

enum class Kind : uint8_t { Arithmetic, Choice, Comparison };

struct Formula {
  std::string_view name;
  Kind kind;
  MaybeSize (*onSizes)(Sizes);
  double (*onNumbers)(Numbers);
};

using enum Kind;

constexpr Formula kFormulas[]{
    {"add", Arithmetic, [](Sizes x) -> MaybeSize { return x[0] + x[1]; },
     [](Numbers x) { return x[0] + x[1]; }},
    {"subtract", Arithmetic, [](Sizes x) -> MaybeSize { return x[0] - x[1]; },
     [](Numbers x) { return x[0] - x[1]; }},
    {"multiply", Arithmetic, [](Sizes x) -> MaybeSize { return x[0] * x[1]; },
     [](Numbers x) { return x[0] * x[1]; }},
    {"divide", Arithmetic, [](Sizes x) { return divide(x[0], x[1]); },
     [](Numbers x) { return x[0] / x[1]; }},
    {"pow", Arithmetic, [](Sizes x) { return power(x[0], x[1]); },
     [](Numbers x) { return std::pow(x[0], x[1]); }},
    {"negative", Arithmetic, [](Sizes x) -> MaybeSize { return 0 - x[0]; },
     [](Numbers x) { return -x[0]; }},
    {"abs", Arithmetic, [](Sizes x) -> MaybeSize { return greater(x[0], 0 - x[0]); },
     [](Numbers x) { return std::abs(x[0]); }},
    {"remainder", Arithmetic, [](Sizes x) { return remainder(x[0], x[1]); }},
    {"divide_exactly", Arithmetic, [](Sizes x) { return x[0].divideExactly(x[1]); }},
    {"sqrt", Arithmetic, nullptr, [](Numbers x) { return std::sqrt(x[0]); }},
    {"reciprocal", Arithmetic, nullptr, [](Numbers x) { return 1 / x[0]; }},
    {"floor", Arithmetic, unchanged, [](Numbers x) { return std::floor(x[0]); }},
    {"ceil", Arithmetic, unchanged, [](Numbers x) { return std::ceil(x[0]); }},

    {"maximum", Choice, [](Sizes x) { return extreme(x[0], x[1], true); }},
    {"minimum", Choice, [](Sizes x) { return extreme(x[0], x[1], false); }},
    {"where", Choice, [](Sizes x) { return choose(x[0], x[1], x[2]); }},

    {"equal", Comparison, [](Sizes x) -> MaybeSize { return isEqual(x[0], x[1]); }},
    {"not_equal", Comparison, [](Sizes x) -> MaybeSize { return 1 - isEqual(x[0], x[1]); }},
    {"less", Comparison, [](Sizes x) -> MaybeSize { return isLess(x[0], x[1]); }},
    {"greater", Comparison, [](Sizes x) -> MaybeSize { return isLess(x[1], x[0]); }},
    {"less_equal", Comparison, [](Sizes x) -> MaybeSize { return 1 - isLess(x[1], x[0]); }},
    {"greater_equal", Comparison, [](Sizes x) -> MaybeSize { return 1 - isLess(x[0], x[1]); }},
    {"logical_not", Comparison, [](Sizes x) -> MaybeSize { return isEqual(x[0], 0); }},
    {"logical_and", Comparison, [](Sizes x) -> MaybeSize { return lesser(x[0], x[1]); }},
    {"logical_or", Comparison, [](Sizes x) -> MaybeSize { return greater(x[0], x[1]); }},
    {"logical_xor", Comparison, [](Sizes x) -> MaybeSize { return 1 - isEqual(x[0], x[1]); }},
};

Formula formulaOf(std::string_view name) {
  const Formula *found = std::ranges::find(kFormulas, name, &Formula::name);
  return found != std::end(kFormulas) ? *found : Formula{};
}

} // namespace

MaybeSize applyFormula(std::string_view name, Sizes operands) {
  const Formula formula = formulaOf(name);
  const bool computes = formula.kind == Arithmetic;
  if (formula.onSizes == nullptr || (computes && !std::ranges::all_of(operands, isModerate)))
    return std::nullopt;
  const MaybeSize result = formula.onSizes(operands);
  return result && (!computes || isModerate(*result)) ? result : std::nullopt;
}

std::optional<double> applyFormula(std::string_view name, Numbers operands) {
  const Formula formula = formulaOf(name);
  return formula.onNumbers != nullptr ? std::optional(formula.onNumbers(operands)) : std::nullopt;
}

bool isComparison(std::string_view name) { return formulaOf(name).kind == Comparison; }

} // namespace tw::frontend::onnx
