// A kernel's formulas as a graph again, so that the reference can evaluate that kernel alone.
//
// Each plain read becomes an argument, whose strides are those of the read. Each reduction, scan
// and the write becomes one op over the axes that it varies along:
//
//   %0 = kernel.read %x<64, 0, 1, 0>        argument 0: x as (i, k), with strides (64, 1)
//   %1 = kernel.read %w<0, 1, 32, 0>        argument 1: w as (j, k), with strides (1, 32)
//   %3 = kernel.reduce add (%0 * %1)        linalg.generic over i, j and k
//   kernel.write %3, %y<32, 1, 0, 0>        the result: y as (i, j), with strides (32, 1)
//
// This shares nothing with schedules, tiles or back ends, which are all that tuning varies.
#pragma once

#include "tune/LoneKernel.h"

#include <deque>

namespace tw::tune {

struct KernelGraph {
  graph::Program program;
  std::vector<ArrayView> arguments;
  ArrayView result;
  std::deque<std::vector<int64_t>> numbers; // the shapes and strides of those
};

/// The views point into `buffers`, of which there is one for each of the kernel's arguments.
KernelGraph graphOf(const LoneKernel &lone, std::span<const Buffer> buffers);

} // namespace tw::tune
