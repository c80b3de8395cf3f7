// Elementwise functions of known elements. Their names are the builder's.
//
// Sizes may be symbolic. A comparison that the symbols leave open is a formula too, which is 0 or
// 1: `n < 4` is min(max(4 - n, 0), 1).
#pragma once

#include "support/SizeExpr.h"

namespace tw::frontend::onnx {

/// Nothing if there is no formula, or where it could be inexact. "divide" rounds toward zero, and
/// "divide_exactly" gives only a quotient that is always whole.
std::optional<SizeExpr> applyFormula(std::string_view name, std::span<const SizeExpr> operands);
std::optional<double> applyFormula(std::string_view name, std::span<const double> operands);

bool isComparison(std::string_view name);

} // namespace tw::frontend::onnx
