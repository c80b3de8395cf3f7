#include "graph/builder/Symbols.h"

#include "support/SizeBounds.h"

#include <algorithm>

namespace tw::graph {
namespace {

/// Whether `size` is a symbol that can give way to `other`.
bool canBecome(const SizeExpr &size, const SizeExpr &other) {
  const std::optional<int> symbol = size.asSymbol();
  return symbol && !std::ranges::binary_search(other.symbols(), *symbol);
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
  if (std::ranges::all_of(pairs, [](const SizePair &pair) { return pair.first == pair.second; }))
    return std::nullopt;
  Symbols trial = *this;
  for (const SizePair &pair : pairs)
    if (!trial.equate(pair.first, pair.second))
      return pair;
  *this = std::move(trial);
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
    std::vector<SizeExpr> step = resolutions;
    step[*b.asSymbol()] = a;
    for (SizeExpr &resolution : resolutions)
      resolution = resolution.substitute(step);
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
