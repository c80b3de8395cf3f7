#include "frontend/linalg/SizeSolver.h"

#include "frontend/Calls.h"
#include "support/SizeBounds.h"

#include <set>

namespace tw::frontend {

SizeExpr SizeSolver::addSymbol(std::string name) {
  names.push_back(std::move(name));
  return values.emplace_back(SizeExpr::symbol(static_cast<int>(values.size())));
}

SizeExpr SizeSolver::resolve(const SizeExpr &size) const {
  SizeExpr resolved = size.substitute(values);
  const auto isEliminated = [&](int symbol) { return values[symbol].asSymbol() != symbol; };
  while (!isFinished && llvm::any_of(resolved.symbols(), isEliminated)) {
    // As in a union-find, this halves the way for the next time.
    for (const SizeExpr *passed : {&size, &std::as_const(resolved)})
      for (const int symbol : passed->symbols())
        values[symbol] = values[symbol].substitute(values);
    resolved = resolved.substitute(values);
  }
  return resolved;
}

Shape SizeSolver::resolve(const Shape &shape) const {
  Shape resolved;
  for (const SizeExpr &size : shape)
    resolved.push_back(resolve(size));
  return resolved;
}

std::optional<bool> SizeSolver::decide(const Guard &guard) {
  const std::optional<int64_t> slack = (guard.right - guard.left).constant();
  if (guard.kind == Guard::Kind::AtMost && isAlwaysAtMost(guard.left, guard.right))
    return true;
  if (!slack)
    return std::nullopt;
  return guard.kind == Guard::Kind::Equal ? *slack == 0 : *slack >= 0;
}

bool SizeSolver::eliminate(const SizeExpr &symbol, const SizeExpr &value) {
  const std::optional<int> index = symbol.asSymbol();
  if (!index || llvm::is_contained(value.symbols(), *index) || value.constant().value_or(0) < 0)
    return false;
  values[*index] = value;
  return true;
}

bool SizeSolver::require(const Guard &guard, mlir::Location location) {
  Guard known{guard.kind, resolve(guard.left), resolve(guard.right)};
  if (const std::optional<bool> holds = decide(known))
    return *holds;
  if (known.kind == Guard::Kind::Equal) {
    // Of two symbols the earlier one stays, so that a size is named after its first argument.
    const auto [earlier, later] = known.left.asSymbol() < known.right.asSymbol()
                                      ? std::tie(known.left, known.right)
                                      : std::tie(known.right, known.left);
    if (eliminate(later, earlier) || eliminate(earlier, later))
      return true;
  }
  open.emplace_back(std::move(known), location);
  return true;
}

bool SizeSolver::unify(const Shape &a, const Shape &b, mlir::Location location) {
  return std::ranges::equal(
      a, b, [&](const SizeExpr &x, const SizeExpr &y) { return unify(x, y, location); });
}

bool SizeSolver::requireIndices(const SizeExpr &least, const SizeExpr &greatest,
                                const SizeExpr &size, mlir::Location location) {
  return require({Guard::Kind::AtMost, 0, least}, location) &&
         require({Guard::Kind::AtMost, greatest + 1, size}, location);
}

Status SizeSolver::requireShape(const Shape &shape, mlir::Location location) {
  for (const SizeExpr &size : shape)
    if (!require({Guard::Kind::AtMost, 0, size}, location))
      return fail(ErrorKind::Shape, "the size {} is negative", str(size));
  return {};
}

Status SizeSolver::finish(Signature &signature) {
  values = resolve(Shape(values));
  isFinished = true;
  Shape renumbered(values.size());
  for (auto [index, value] : llvm::enumerate(values))
    if (value.asSymbol() == static_cast<int>(index)) {
      renumbered[index] = SizeExpr::symbol(static_cast<int>(signature.symbols.size()));
      signature.symbols.push_back(names[index]);
    }
  for (SizeExpr &value : values)
    value = value.substitute(renumbered);

  std::set<std::tuple<Guard::Kind, SizeExpr, SizeExpr>> seen;
  for (const auto &[guard, location] : open) {
    const Guard known{guard.kind, resolve(guard.left), resolve(guard.right)};
    const std::optional<bool> holds = decide(known);
    if (holds == false)
      return placeAt(
          {ErrorKind::Shape, fmt::format("this op needs {}, but later ops make that {}",
                                         guard.str(names), known.str(signature.symbols))},
          location);
    if (!holds && seen.emplace(known.kind, known.left, known.right).second)
      signature.constraints.push_back(known);
  }
  return {};
}

} // namespace tw::frontend
