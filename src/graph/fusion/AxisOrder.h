// Puts a new kernel's axes in their usual form, so that schedules have few cases to know.
//
// Outer axes come first, and within each kind those of large strides. Neighbours that lie evenly
// in memory for every access merge: `x[b, s, k] * w[k, n]` becomes one matmul with b*s rows.
// The last outer axes are named i and j and the last reduced one k; any before them are b0, b1, ...
// and r0, r1, ... A contraction always has all three. With a dot inside a reduction, its rows are
// i, its columns j and its depth k, and the columns of attention's values are d.
// Under a schedule that came with the program, nothing merges, and the axes keep its names.
#pragma once

#include "graph/fusion/Grouping.h"

namespace tw::graph {

/// `kernel` has its body, with accesses over the axes of `group`. This gives it its attributes.
void orderAxes(mlir::func::FuncOp kernel, const Group &group);

} // namespace tw::graph
