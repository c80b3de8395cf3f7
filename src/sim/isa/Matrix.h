// The arithmetic that all matrix instructions share.
#pragma once

#include "sim/isa/Fragment.h"

namespace tw::sim {

/// Adds a row of factors times a matrix, whose rows are `stride` apart, to a row of sums. That has
/// a multiple of 8 of them.
void addProducts(std::span<double> sums, std::span<const double> left, const double *right,
                 int stride);
/// Rounds each sum to the type.
void encodeSums(Type type, std::span<const double> sums, bool saturates, uint64_t *bits);

/// Adds `left` (rows x depth) times `right` (depth x columns) to `sums`, and writes them to
/// `result`.
void finishProduct(Registers registers, const Fragment &result, const double *left,
                   const double *right, int depth, Matrix<double> &sums, bool saturates);

/// Rejects the instruction unless factors of type `a` and `b` can have sums of type `sums`.
bool checkProductTypes(Decoder &d, Type a, Type b, Type sums);

} // namespace tw::sim
