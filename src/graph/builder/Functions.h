// The table of elementwise functions. A new one is one row in Functions.cpp.
#pragma once

#include "graph/Expr.h"

#include <span>
#include <string_view>

namespace tw::graph {

/// Which operands a function takes, and the type that it computes in. "Their own" is their common
/// type after promotion.
enum class Domain : uint8_t {
  Any,        // their own
  Number,     // their own, which is not bool
  Arithmetic, // their own, or i8 for bools
  Float,      // their own if it is a float, else the smallest float that holds them
  Quotient,   // their own if it is a float, else f64
  Bits,       // their own, which is not a float
  Shift,      // their own, which is not a float, or i8 for bools
  Truth,      // bool
  Comparison, // their own, widened to hold a literal
  Choice,     // bool for the first operand, and their own for the others
};

struct Function {
  using Elements = std::span<const Expr>;

  std::string_view name;
  int arity;
  Domain domain;
  Expr (*formula)(Elements);
  bool givesBool = false;
};

std::span<const Function> functionTable();
/// It is not in the table, since the array API standard has no such name.
extern const Function kGelu;

} // namespace tw::graph
