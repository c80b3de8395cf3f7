// The arithmetic that all matrix instructions share.
#pragma once

#include "sim/isa/Fragment.h"

namespace tw::sim {

/// Adds `left` (rows x depth) times `right` (depth x columns) to `sums`, and writes them to
/// `result`.
void finishProduct(Registers registers, const Fragment &result, const double *left,
                   const double *right, int depth, Matrix<double> &sums, bool saturates);

/// Rejects the instruction unless factors of type `a` and `b` can have sums of type `sums`.
bool checkProductTypes(Decoder &d, Type a, Type b, Type sums);

} // namespace tw::sim
