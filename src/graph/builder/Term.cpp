#include "graph/builder/Term.h"

namespace tw::graph {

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
