#pragma once

#include "frontend/onnx/Formulas.h"

namespace tw::frontend::onnx {

/// How much an element counts in a sample, by its distance from it.
struct Filter {
  static constexpr double kUsualSlope = -0.75;

  bool isCubic = false;
  /// Of a cubic filter, at the distance 1.
  double slope = kUsualSlope;

  /// From this distance on, the weight is 0.
  int64_t reach() const { return isCubic ? 2 : 1; }

  Term weightAt(const Term &offset) const {
    const Term x = offset.apply("abs");
    if (!isCubic)
      return (x.apply("negative") + 1).apply("maximum", 0);
    const Term near = (x * (slope + 2) - (slope + 3)) * x * x + 1;
    const Term far = (((x - 5) * x + 8) * x - 4) * slope;
    return x.apply("less_equal", 1).apply("where", near, x.apply("less", 2).apply("where", far, 0));
  }
};

} // namespace tw::frontend::onnx
