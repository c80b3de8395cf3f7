#include "graph/builder/Term.h"

#include "graph/builder/Emitter.h"
#include "graph/fusion/Ops.h"

namespace tw::graph {

Term Term::to(ElementType type) const { return then(&Builder::astype, type); }
Term Term::reshape(const Shape &shape) const { return then(&Builder::reshape, shape); }
Term Term::stored() const {
  if (mlir::Operation *op = has_value() ? value()->ir.getDefiningOp() : nullptr)
    op->setAttr(kStoredAttr, mlir::UnitAttr::get(op->getContext()));
  return *this;
}
Term Term::permute(const Axes &axes) const { return then(&Builder::permute, axes); }
Term Term::expandDims(const Axes &axes) const { return then(&Builder::expandDims, axes); }

Term Term::slice(int64_t axis, const Slice &range) const {
  return then(&Builder::slice, axis, range);
}

Term Term::at(int64_t axis, const SizeExpr &index) const {
  Subscripts subscripts(axis, Slice{});
  subscripts.emplace_back(index);
  return then(&Builder::index, subscripts);
}

Term Term::concat(const std::vector<Term> &parts, int64_t axis) {
  Values values;
  for (const Term &part : parts) {
    if (!part)
      return part;
    values.push_back(*part);
  }
  return {parts[0].builder(), parts[0].builder().concat(values, axis)};
}

Term Term::reduce(std::string_view name, const ReduceOptions &options) const {
  return has_value() ? Term(*owner, owner->reduce(name, **this, options)) : *this;
}

Term Term::applyTo(std::string_view name, std::initializer_list<Result<Value>> operands) const {
  std::vector<Value> values;
  for (const Result<Value> &each : operands) {
    if (!each)
      return {*owner, each};
    values.push_back(*each);
  }
  return {*owner, owner->elementwise(name, values)};
}

} // namespace tw::graph
