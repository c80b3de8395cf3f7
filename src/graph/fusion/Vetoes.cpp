#include "graph/fusion/Vetoes.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// With fewer rows a product is small beside its operands, and is best left to a matmul.
constexpr int64_t kFewRows = 16;
/// A longer row is worth sharing out, if there are too few rows for all cores.
constexpr int64_t kLongRow = 16384;
/// The cache lines of a longer column do not stay on chip from one pass to the next.
constexpr int64_t kLongColumn = 256;

bool walksRows(const kernel::Kernel &kernel) {
  bool hasColumns = false;
  for (kernel::ReadOp read : kernel.reads()) {
    const kernel::AxisSet axes = kernel.axesOf(read);
    if ((axes & kernel.outerAxes()) == 0 || (axes & kernel.reducedAxes()) == 0)
      continue;
    for (int axis = 0; axis < std::ssize(kernel.axes()); ++axis)
      if (kernel::strideOf(read, axis) == 1) {
        if (kernel.axes()[axis].isReduced)
          return true;
        hasColumns = true;
      }
  }
  return !hasColumns;
}

bool innerDotPays(const kernel::Kernel &kernel) {
  const std::optional<kernel::Contraction> &dot = kernel.innerDot();
  return dot && !kernel.space().hasSeveralPasses &&
         kernel.axes()[dot->row].size.constant().value_or(INT64_MAX) > kFewRows;
}

} // namespace

bool passesPay(const kernel::Kernel &kernel, int64_t cores) {
  if (!kernel.space().hasSeveralPasses)
    return true;
  const std::optional<int64_t> length = kernel.sizeOf(kernel.reducedAxes()).constant();
  if (!walksRows(kernel))
    return length.value_or(INT64_MAX) <= kLongColumn;
  const int64_t rows = kernel.sizeOf(kernel.outerAxes()).constant().value_or(cores);
  return rows >= cores || (length ? *length < kLongRow : rows > 1);
}

void vetoFailedTrials(const Group &group, const kernel::Kernel &kernel, int64_t cores,
                      Vetoes &vetoes) {
  if (group.softmaxDot != nullptr) {
    if (kernel.online() && kernel.online()->values && !kernel.space().hasSeveralPasses) {
      if (group.innerDot != nullptr && !kernel.innerDot())
        vetoes.joins.insert(group.innerDot);
    } else if (!kernel.contraction()) {
      vetoes.softmaxDots.insert(group.softmaxDot);
    }
  } else if (group.innerDot != nullptr) {
    if (!innerDotPays(kernel))
      vetoes.joins.insert(group.innerDot);
  } else if (!group.furtherPasses.empty() && !passesPay(kernel, cores)) {
    vetoes.joins.insert_range(group.furtherPasses);
  }
}

} // namespace tw::graph
