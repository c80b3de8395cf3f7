// Writes an operator as a formula of other operators:
//
//   const Term x(builder, input);
//   return (x - x.reduce("max", rows)).apply("exp") * 2;
//
// A Term is a Result: it holds a value, or the first error on the way to it.
#pragma once

#include "graph/Builder.h"

#include <concepts>

namespace tw::graph {

class Term : public Result<Value> {
public:
  Term(Builder &builder, Result<Value> value) : Result<Value>(std::move(value)), owner(&builder) {}

  /// An elementwise function of this and `rest`, which may be values, numbers or sizes.
  template <typename... Rest>
  Term apply(std::string_view name, const Rest &...rest) const {
    return applyTo(name, {*this, operand(rest)...});
  }
  /// Any method of the builder whose first operand is a value.
  template <typename... Args>
  Term then(Result<Value> (Builder::*method)(Value, Args...),
            std::type_identity_t<Args>... args) const {
    return has_value() ? Term(*owner, (owner->*method)(**this, args...)) : *this;
  }
  Term to(ElementType type) const { return then(&Builder::astype, type); }
  Term reshape(const Shape &shape) const { return then(&Builder::reshape, shape); }
  Term reduce(std::string_view name, const ReduceOptions &options) const;

  Term operator+(const auto &other) const { return apply("add", other); }
  Term operator-(const auto &other) const { return apply("subtract", other); }
  using Result<Value>::operator*;
  Term operator*(const auto &other) const { return apply("multiply", other); }
  Term operator/(const auto &other) const { return apply("divide", other); }

private:
  static Result<Value> operand(const Result<Value> &value) { return value; }
  Value operand(double number) const { return owner->literalFloat(number); }
  Value operand(std::integral auto number) const { return owner->literalInteger(number); }
  Value operand(const SizeExpr &size) const { return owner->size(size); }
  Term applyTo(std::string_view name, std::initializer_list<Result<Value>> operands) const;

  Builder *owner;
};

} // namespace tw::graph
