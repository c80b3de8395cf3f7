#include "graph/builder/Symbols.h"

#include "support/SizeBounds.h"

#include <algorithm>

namespace tw::graph {
namespace {

bool mentions(const SizeExpr &size, int symbol) {
  const auto inOperand = [&](const SizeExpr &operand) { return mentions(operand, symbol); };
  for (const SizeExpr::Term &term : size.symbolicTerms())
    for (const SizeExpr::Factor &factor : term.factors)
      if (factor.operands.empty() ? factor.symbol == symbol
                                  : std::ranges::any_of(factor.operands, inOperand))
        return true;
  return false;
}

/// Whether `size` is a symbol that can give way to `other`.
bool canBecome(const SizeExpr &size, const SizeExpr &other) {
  const std::optional<int> symbol = size.asSymbol();
  return symbol && !mentions(other, *symbol);
}

} // namespace

SizeExpr Symbols::named(std::string_view name) {
  const auto index = static_cast<int>(std::ranges::find(symbolNames, name) - symbolNames.begin());
  if (index == std::ssize(symbolNames)) {
    symbolNames.emplace_back(name);
    resolutions.push_back(SizeExpr::symbol(index));
  }
  return SizeExpr::symbol(index);
}

SizeExpr Symbols::resolve(const SizeExpr &size) const {
  return guards.empty() ? size : size.substitute(resolutions);
}

Shape Symbols::resolve(Shape shape) const {
  for (SizeExpr &size : shape)
    size = resolve(size);
  return shape;
}

std::optional<SizePair> Symbols::equate(std::span<const SizePair> pairs) {
  const auto differs = [](const SizePair &pair) { return pair.first != pair.second; };
  std::optional<Symbols> before; // One pair alone changes nothing if it fails.
  if (std::ranges::count_if(pairs, differs) > 1)
    before = *this;
  for (const SizePair &pair : pairs)
    if (differs(pair) && !equate(pair.first, pair.second)) {
      if (before)
        *this = std::move(*before);
      return pair;
    }
  return std::nullopt;
}

bool Symbols::equate(SizeExpr a, SizeExpr b) {
  a = resolve(a);
  b = resolve(b);
  const SizeExpr difference = a - b;
  if (difference.constant())
    return difference == 0;
  if (difference.constantTerm() % (difference - difference.constantTerm()).divisor() != 0)
    return false; // as in 2*n == 5
  require({Guard::Kind::Equal, a, b});

  if (!canBecome(b, a))
    std::swap(a, b);
  if (canBecome(b, a)) {
    const int gone = *b.asSymbol();
    resolutions[gone] = a;
    for (SizeExpr &resolution : resolutions)
      if (mentions(resolution, gone))
        resolution = resolution.substitute(resolutions);
  }
  return true;
}

void Symbols::require(const Guard &guard) {
  if (std::ranges::find(guards, guard) == guards.end())
    guards.push_back(guard);
}

bool Symbols::requireAtMost(const SizeExpr &a, const SizeExpr &b) {
  const Guard guard{Guard::Kind::AtMost, resolve(a), resolve(b)};
  if (isAlwaysAtMost(guard.left, guard.right))
    return true;
  if (isAlwaysAtMost(1, guard.left - guard.right))
    return false;
  require(guard);
  return true;
}

} // namespace tw::graph
