#include "support/SizeExpr.h"

#include "support/Limits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace tw {
namespace {

using Kind = SizeExpr::Factor::Kind;
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    return a < 0 ? -kLargest : kLargest;
  return std::max(sum, -kLargest);
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    return (a < 0) != (b < 0) ? -kLargest : kLargest;
  return std::max(product, -kLargest);
}

int64_t apply(Kind kind, int64_t a, int64_t b) {
  if (kind != Kind::FloorDiv)
    return kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  if (b == 0 || b == -1)
    return multiply(a, b);
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

std::string format(const SizeExpr::Factor &factor, std::span<const std::string> names) {
  if (factor.kind == Kind::Symbol)
    return names.empty() ? fmt::format("s{}", factor.symbol) : names[factor.symbol];
  static constexpr std::array kNames{"", "floordiv", "min", "max"};
  return fmt::format("{}({}, {})", kNames[static_cast<int>(factor.kind)],
                     factor.operands[0].str(names), factor.operands[1].str(names));
}

size_t summandsOf(const SizeExpr &size) {
  return size.symbolicTerms().size() + (size.constantTerm() != 0 ? 1 : 0);
}

bool isEnclosure(const SizeExpr::Factor &factor) {
  return factor.kind == Kind::FloorDiv && factor.operands[1] == 1;
}

bool hasEnclosure(const SizeExpr &size) {
  return std::ranges::any_of(size.symbolicTerms(), [](const SizeExpr::Term &term) {
    return std::ranges::any_of(term.factors, isEnclosure);
  });
}

/// Multiplied out, the elements of 30 padded dimensions would be a sum of 2^30 terms.
bool staysAProduct(const SizeExpr &a, const SizeExpr &b) {
  constexpr size_t kMostTerms = 128;
  const auto [fewer, more] = std::minmax({summandsOf(a), summandsOf(b)});
  return more > 1 && !a.constant() && !b.constant() &&
         ((fewer > 1 && fewer * more > kMostTerms) || hasEnclosure(a) || hasEnclosure(b));
}

} // namespace

SizeExpr enclosed(const SizeExpr &size) {
  return summandsOf(size) > 1
             ? SizeExpr(SizeExpr::Factor{.kind = Kind::FloorDiv, .operands = {size, 1}})
             : size;
}

std::strong_ordering SizeExpr::Factor::operator<=>(const Factor &) const = default;
std::strong_ordering SizeExpr::operator<=>(const SizeExpr &) const = default;

SizeExpr SizeExpr::symbol(int index) { return SizeExpr(Factor{.symbol = index}); }

SizeExpr SizeExpr::opaque(Kind kind, const SizeExpr &a, const SizeExpr &b) {
  if (a.terms.empty() && b.terms.empty())
    return apply(kind, a.offset, b.offset);
  if (kind != Kind::FloorDiv) {
    if (std::optional<int64_t> difference = (a - b).constant())
      return (*difference < 0) == (kind == Kind::Min) ? a : b;
    if (b < a)
      return opaque(kind, b, a);
  }
  return SizeExpr(Factor{.kind = kind, .operands = {a, b}});
}

SizeExpr operator+(const SizeExpr &a, const SizeExpr &b) {
  SizeExpr sum = a;
  sum.offset = add(a.offset, b.offset);
  for (const SizeExpr::Term &term : b.terms) {
    auto place = std::ranges::lower_bound(sum.terms, term.factors, {}, &SizeExpr::Term::factors);
    if (place == sum.terms.end() || place->factors != term.factors)
      sum.terms.insert(place, term);
    else
      place->coefficient = add(place->coefficient, term.coefficient);
  }
  std::erase_if(sum.terms, [](const SizeExpr::Term &term) { return term.coefficient == 0; });
  return sum;
}

SizeExpr operator*(const SizeExpr &a, const SizeExpr &b) {
  if (staysAProduct(a, b))
    return enclosed(a) * enclosed(b);
  SizeExpr product = multiply(a.offset, b.offset);
  auto addTerm = [&](std::vector<SizeExpr::Factor> factors, int64_t coefficient) {
    SizeExpr term;
    std::ranges::sort(factors);
    term.terms.push_back({std::move(factors), coefficient});
    product = product + term;
  };
  for (const SizeExpr::Term &right : b.terms)
    addTerm(right.factors, multiply(a.offset, right.coefficient));
  for (const SizeExpr::Term &left : a.terms) {
    addTerm(left.factors, multiply(left.coefficient, b.offset));
    for (const SizeExpr::Term &right : b.terms) {
      std::vector<SizeExpr::Factor> factors = left.factors;
      factors.insert(factors.end(), right.factors.begin(), right.factors.end());
      addTerm(std::move(factors), multiply(left.coefficient, right.coefficient));
    }
  }
  return product;
}

SizeExpr floorDiv(const SizeExpr &a, const SizeExpr &b) {
  if (std::optional<SizeExpr> quotient = a.divideExactly(b))
    return *quotient;
  // The constant term alone carries the remainder: (8*n + 3) / 4 is 2*n.
  if (std::optional<int64_t> divisor = b.constant())
    if (std::optional<SizeExpr> quotient = (a - a.offset).divideExactly(b))
      return *quotient + apply(Kind::FloorDiv, a.offset, *divisor);
  return SizeExpr::opaque(Kind::FloorDiv, a, b);
}

SizeExpr min(const SizeExpr &a, const SizeExpr &b) { return SizeExpr::opaque(Kind::Min, a, b); }
SizeExpr max(const SizeExpr &a, const SizeExpr &b) { return SizeExpr::opaque(Kind::Max, a, b); }

std::optional<int> SizeExpr::asSymbol() const {
  if (terms.size() != 1 || *this != symbol(terms[0].factors[0].symbol))
    return std::nullopt;
  return terms[0].factors[0].symbol;
}

std::vector<int> SizeExpr::symbols() const {
  std::vector<int> found;
  for (const Term &term : terms)
    for (const Factor &factor : term.factors) {
      if (factor.kind == Kind::Symbol)
        found.push_back(factor.symbol);
      for (const SizeExpr &operand : factor.operands)
        std::ranges::copy(operand.symbols(), std::back_inserter(found));
    }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

int64_t SizeExpr::divisor() const {
  int64_t common = std::abs(std::max(offset, -kLargest));
  for (const Term &term : terms)
    common = std::gcd(common, term.coefficient);
  return common;
}

std::optional<SizeExpr> SizeExpr::divideExactly(const SizeExpr &other) const {
  if (other == 0)
    return std::nullopt;
  if (*this == other)
    return 1;
  const bool byConstant = other.terms.empty();
  if (!byConstant && (other.terms.size() > 1 || other.offset != 0 || offset != 0))
    return std::nullopt;
  const Term by = byConstant ? Term{.coefficient = other.offset} : other.terms[0];
  if (divisor() % by.coefficient != 0)
    return std::nullopt;
  SizeExpr quotient = offset / by.coefficient;
  for (const Term &term : terms) {
    if (!std::ranges::includes(term.factors, by.factors))
      return std::nullopt;
    Term rest{.coefficient = term.coefficient / by.coefficient};
    std::ranges::set_difference(term.factors, by.factors, std::back_inserter(rest.factors));
    SizeExpr part = rest.factors.empty() ? rest.coefficient : 0;
    if (!rest.factors.empty())
      part.terms.push_back(std::move(rest));
    quotient = quotient + part;
  }
  return quotient;
}

int64_t SizeExpr::evaluateTerms(std::span<const int64_t> symbolValues) const {
  int64_t sum = offset;
  for (const Term &term : terms) {
    int64_t product = term.coefficient;
    for (const Factor &factor : term.factors)
      product =
          multiply(product, factor.kind == Kind::Symbol
                                ? symbolValues[factor.symbol]
                                : apply(factor.kind, factor.operands[0].evaluate(symbolValues),
                                        factor.operands[1].evaluate(symbolValues)));
    sum = add(sum, product);
  }
  return sum;
}

SizeExpr SizeExpr::substitute(std::span<const SizeExpr> symbolValues) const {
  SizeExpr sum = offset;
  for (const Term &term : terms) {
    SizeExpr product = term.coefficient;
    for (const Factor &factor : term.factors) {
      if (factor.kind == Kind::Symbol) {
        product = product * symbolValues[factor.symbol];
        continue;
      }
      const SizeExpr a = factor.operands[0].substitute(symbolValues);
      const SizeExpr b = factor.operands[1].substitute(symbolValues);
      product = product * (isEnclosure(factor)             ? enclosed(a)
                           : factor.kind == Kind::FloorDiv ? floorDiv(a, b)
                                                           : opaque(factor.kind, a, b));
    }
    sum = sum + product;
  }
  return sum;
}

std::string SizeExpr::str(std::span<const std::string> symbolNames) const {
  std::string text;
  auto append = [&](int64_t coefficient, std::vector<std::string> parts) {
    const uint64_t magnitude = coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
    if (magnitude != 1 || parts.empty())
      parts.insert(parts.begin(), std::to_string(magnitude));
    if (text.empty())
      text = coefficient < 0 ? "-" : "";
    else
      text += coefficient < 0 ? " - " : " + ";
    text += fmt::format("{}", fmt::join(parts, "*"));
  };
  for (const Term &term : terms) {
    std::vector<std::string> parts;
    parts.reserve(term.factors.size());
    for (const Factor &factor : term.factors)
      parts.push_back(format(factor, symbolNames));
    append(term.coefficient, std::move(parts));
  }
  if (offset != 0 || terms.empty())
    append(offset, {});
  return text;
}

SizeExpr elementCount(std::span<const SizeExpr> shape) {
  return std::accumulate(shape.begin(), shape.end(), SizeExpr(1), std::multiplies());
}

Shape rowMajorStrides(std::span<const SizeExpr> shape) {
  Shape strides(shape.size(), 1);
  for (size_t dim = shape.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

std::string formatShape(std::span<const SizeExpr> shape, std::span<const std::string> symbolNames) {
  std::vector<std::string> sizes;
  for (const SizeExpr &size : shape)
    sizes.push_back(size.str(symbolNames));
  return fmt::format("({})", fmt::join(sizes, ", "));
}

bool Guard::holds(std::span<const int64_t> symbolValues) const {
  const int64_t a = left.evaluate(symbolValues);
  const int64_t b = right.evaluate(symbolValues);
  if (kind == Kind::MultipleOf)
    return b > 0 ? a % b == 0 : a == 0;
  return kind == Kind::Equal ? a == b : a <= b;
}

std::string Guard::str(std::span<const std::string> symbolNames) const {
  static constexpr std::array kRelations{"==", "<=", "is a multiple of"};
  return fmt::format("{} {} {}", left.str(symbolNames), kRelations[static_cast<int>(kind)],
                     right.str(symbolNames));
}

} // namespace tw
