#pragma once

#include "frontend/onnx/Formulas.h"

namespace tw::frontend::onnx {

/// A function of one array and up to two numbers. Recurrent operators name them too.
struct Activation {
  struct Parameter {
    const char *attribute = nullptr; // null if it has none
    double otherwise = 0;
  };

  std::string_view name;
  Term (*formula)(const Term &x, double alpha, double beta);
  Parameter alpha;
  Parameter beta;
};

/// Null if there is none.
const Activation *findActivation(std::string_view name);

} // namespace tw::frontend::onnx
