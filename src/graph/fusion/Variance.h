// A variance in one pass, for data that does not stay on chip for a second.
//
// For any number c, with d = x - c,
//
//   sum of (x - mean)^2  =  sum of d^2  -  (sum of d)^2 / n
//
// The subtraction cancels where c is far from the mean, as 0 may be. So a small kernel first takes
// as c the mean of a sixteenth of the terms. Whatever the data, that lies within sqrt(15) standard
// deviations of the mean, so at most four bits cancel, and on most data none.
#pragma once

#include "graph/Kernel.h"

namespace tw::graph {

/// Whether the kernel's two passes are a mean, and the sum of squared distances from it.
bool isVariance(const kernel::Kernel &kernel);

/// Gives such a kernel one pass, and one more buffer, which holds c. Returns the kernel that has to
/// fill that first, which takes the same arguments.
mlir::func::FuncOp centerOnSample(const kernel::Kernel &kernel);

} // namespace tw::graph
