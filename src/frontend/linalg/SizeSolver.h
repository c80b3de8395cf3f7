// Finds out which of linalg's nameless `?` sizes are the same.
//
// Each `?` of an argument starts as a symbol of its own. Ops then require sizes to be equal:
//
//   matmul of (a_0, a_1) and (b_0, 64)    a_1 == b_0       so b_0 becomes a_1
//   add of that and (32, 64)              a_0 == 32        so a_0 becomes 32
//   expand a_1 into (a_1 / 4, 4)          a_1 == 4*(a_1/4) is kept, and checked at each call
#pragma once

#include "support/Signature.h"

#include "mlir/IR/Location.h"

namespace tw::frontend {

class SizeSolver {
public:
  SizeExpr addSymbol(std::string name);
  /// `size`, with what is known so far put in.
  SizeExpr resolve(const SizeExpr &size) const;
  Shape resolve(const Shape &shape) const;
  std::string str(const SizeExpr &size) const { return resolve(size).str(names); }
  std::string str(const Shape &shape) const { return formatShape(resolve(shape), names); }

  /// False if the guard is known not to hold.
  [[nodiscard]] bool require(const Guard &guard, mlir::Location location);
  [[nodiscard]] bool unify(const SizeExpr &a, const SizeExpr &b, mlir::Location location) {
    return require({Guard::Kind::Equal, a, b}, location);
  }
  [[nodiscard]] bool unify(const Shape &a, const Shape &b, mlir::Location location);
  /// That the indices from `least` to `greatest` lie within `size`.
  [[nodiscard]] bool requireIndices(const SizeExpr &least, const SizeExpr &greatest,
                                    const SizeExpr &size, mlir::Location location);
  /// That no size is negative.
  Status requireShape(const Shape &shape, mlir::Location location);

  /// Gives `signature` the symbols that are left, and the constraints. From here on, resolve()
  /// numbers symbols as the signature does.
  Status finish(Signature &signature);

private:
  /// Whether it holds, if that does not depend on the symbols.
  static std::optional<bool> decide(const Guard &guard);
  bool eliminate(const SizeExpr &symbol, const SizeExpr &value);

  std::vector<std::string> names;
  /// Of each symbol: itself, or a formula of others, which may have been eliminated since.
  mutable Shape values;
  bool isFinished = false;
  std::vector<std::pair<Guard, mlir::Location>> open;
};

} // namespace tw::frontend
