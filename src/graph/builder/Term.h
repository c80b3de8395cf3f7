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
  template <typename T>
  using Given = std::conditional_t<std::same_as<T, Value>, const Result<Value> &, const T &>;

public:
  Term(Builder &builder, Result<Value> value) : Result<Value>(std::move(value)), owner(&builder) {}

  /// An elementwise function of this and `rest`, which may be values, numbers or sizes.
  template <typename... Rest>
  Term apply(std::string_view name, const Rest &...rest) const {
    return applyTo(name, {*this, operand(rest)...});
  }
  /// Any method of the builder whose first operand is a value. Its other values may be terms.
  template <typename... Args>
  Term then(Result<Value> (Builder::*method)(Value, Args...), Given<Args>... args) const {
    for (const Result<Value> *failed : {failureOf(*this), failureOf<Args>(args)...})
      if (failed)
        return {*owner, *failed};
    return {*owner, (owner->*method)(**this, valueOf<Args>(args)...)};
  }
  Term to(ElementType type) const;
  /// Keeps this array from being fused into what reads it.
  Term stored() const;
  Term reshape(const Shape &shape) const;
  Term permute(const Axes &axes) const;
  Term expandDims(const Axes &axes) const;
  Term slice(int64_t axis, const Slice &range) const;
  /// x[..., index, ...], with the index at `axis`, which is not negative.
  Term at(int64_t axis, const SizeExpr &index) const;
  /// Fails if any of `parts` has. There is at least one.
  static Term concat(const std::vector<Term> &parts, int64_t axis);
  Builder &builder() const { return *owner; }
  Term reduce(std::string_view name, const ReduceOptions &options) const;

  Term operator+(const auto &other) const { return apply("add", other); }
  Term operator-(const auto &other) const { return apply("subtract", other); }
  using Result<Value>::operator*;
  Term operator*(const auto &other) const { return apply("multiply", other); }
  Term operator/(const auto &other) const { return apply("divide", other); }

private:
  template <typename T = Value>
  static const Result<Value> *failureOf(Given<T> given) {
    if constexpr (std::same_as<T, Value>)
      return given ? nullptr : &given;
    return nullptr;
  }
  template <typename T>
  static const T &valueOf(Given<T> given) {
    if constexpr (std::same_as<T, Value>)
      return *given;
    else
      return given; // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  static Result<Value> operand(const Result<Value> &value) { return value; }
  Value operand(double number) const { return owner->literalFloat(number); }
  Value operand(std::integral auto number) const { return owner->literalInteger(number); }
  Value operand(const SizeExpr &size) const { return owner->size(size); }
  Term applyTo(std::string_view name, std::initializer_list<Result<Value>> operands) const;

  Builder *owner;
};

} // namespace tw::graph
