#pragma once

#include "mlir/IR/Value.h"

#include <optional>
#include <valarray>

namespace tw::graph {

/// The values of a known float, or of a known tensor with one dimension longer than 1, computed in
/// f64. Nothing, if it takes more than the arithmetic and the square roots of a norm.
std::optional<std::valarray<double>> numbersOf(mlir::Value known);

} // namespace tw::graph
