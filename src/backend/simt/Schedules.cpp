#include "backend/simt/Schedules.h"

#include "backend/simt/Flatten.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// Whether the axes as they are give tiles that are full, and loops that are long.
bool isFlatEnough(const kernel::Kernel &kernel) {
  constexpr int64_t kPlentyOfRows = 512;
  const kernel::Contraction &dot = *kernel.contraction();
  return dot.depth == kernel.outerCount() &&
         kernel.axes()[dot.row].size.constant().value_or(0) >= kPlentyOfRows;
}

} // namespace

std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                              bool allowTf32) {
  if (isNested(kernel))
    return nestedSchedules(kernel, vendor, allowTf32);
  if (OwningOpRef<func::FuncOp> flat = flatten(kernel); flat && !isFlatEnough(kernel))
    if (const kernel::Kernel matmul(*flat); isMatmul(matmul)) {
      std::vector<GuardedSchedule> schedules = matmulSchedules(matmul, vendor, allowTf32);
      for (GuardedSchedule &choice : schedules)
        choice.schedule.knobs[kFlattenKnob] = 1;
      return schedules;
    }
  if (isMatmul(kernel))
    return matmulSchedules(kernel, vendor, allowTf32);
  std::vector<GuardedSchedule> schedules = windowSchedules(kernel, vendor);
  return schedules.empty() ? streamingSchedules(kernel, vendor) : schedules;
}

OwningOpRef<func::FuncOp> rewriteFor(const Schedule &schedule, const kernel::Kernel &kernel) {
  return schedule.knob(kFlattenKnob, 0) != 0 ? flatten(kernel) : nullptr;
}

} // namespace tw::simt
