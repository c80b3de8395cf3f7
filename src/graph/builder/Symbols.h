// The symbols of one function, and what its ops have required of them.
//
// When `x + y` needs the sizes n and m to agree, "n == m" becomes a constraint, and m resolves to n
// from then on. Sizes that must be equal so compare equal, here and in every later stage.
#pragma once

#include "support/SizeExpr.h"

#include <utility>

namespace tw::graph {

using SizePair = std::pair<SizeExpr, SizeExpr>;

class Symbols {
public:
  SizeExpr named(std::string_view name);
  const std::vector<std::string> &names() const { return symbolNames; }
  const std::vector<Guard> &constraints() const { return guards; }

  SizeExpr resolve(const SizeExpr &size) const;
  Shape resolve(Shape shape) const;

  /// Requires the two sizes of each pair to be equal. Where no values of the symbols can make them
  /// so, it changes nothing and gives that pair.
  std::optional<SizePair> equate(std::span<const SizePair> pairs);
  void require(const Guard &guard);
  /// Requires a <= b, unless that is sure. False if it is sure not to hold.
  bool requireAtMost(const SizeExpr &a, const SizeExpr &b);

private:
  bool equate(SizeExpr a, SizeExpr b);

  std::vector<std::string> symbolNames;
  std::vector<SizeExpr> resolutions; // for each symbol
  std::vector<Guard> guards;
};

} // namespace tw::graph
