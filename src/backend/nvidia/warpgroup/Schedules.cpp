#include "backend/nvidia/warpgroup/Schedules.h"

#include "backend/nvidia/warpgroup/Kernel.h"
#include "backend/nvidia/warpgroup/Plan.h"
#include "backend/simt/Schedules.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {

bool canCopy(const Workload &workload, kernel::ReadOp read, int first, int second) {
  if (!read || !read.isPlain())
    return false;
  const Stream stream = Stream::of(read, workload.kernel);
  const auto isForward = [](const SizeExpr &stride) {
    return stride.constantTerm() >= 0 &&
           llvm::all_of(stride.symbolicTerms(), [](auto &term) { return term.coefficient > 0; });
  };
  return workload.isWide(stream) && llvm::all_of(stream.at, isForward) &&
         llvm::is_contained({first, second}, stream.axes.front()) && stream.at[first] != 0 &&
         stream.at[second] != 0 &&
         std::max(workload.sizes[first], workload.sizes[second]) <=
             runtime::TensorMap::kLargestSize;
}

GuardedSchedule guarded(Schedule schedule, const Workload &workload, int first, int second) {
  GuardedSchedule result{workload.guards, std::move(schedule)};
  const SizeExpr sides = workload.kernel.axes()[first].size + workload.kernel.axes()[second].size;
  if (!sides.constant())
    result.guards.push_back({Guard::Kind::AtMost, sides, runtime::TensorMap::kLargestSize});
  return result;
}

void preferWarpgroups(std::vector<GuardedSchedule> &schedules, const kernel::Kernel &given,
                      const NvidiaChip &chip, const Vendor &vendor, bool allowTf32) {
  if (!multiplierFor(chip))
    return;
  const OwningOpRef<func::FuncOp> flat = rewriteFor(schedules.back().schedule, given);
  const kernel::Kernel kernel(flat ? *flat : given.function());
  const bool nests = isNested(kernel);
  if (!nests && !isMatmul(kernel))
    return;
  const Workload workload = nests ? usualNested(kernel, vendor) : usualMatmul(kernel, vendor);
  std::optional<GuardedSchedule> preferred =
      nests ? warpgroupAttention(workload, chip) : warpgroupMatmul(workload, chip, allowTf32);
  const auto usual = std::ranges::find(schedules, workload.guards, &GuardedSchedule::guards);
  if (!preferred || usual == schedules.end())
    return;
  if (flat)
    preferred->schedule.knobs[kFlattenKnob] = 1;
  if (usual->guards.empty() && !preferred->guards.empty())
    schedules.insert(usual, *preferred);
  else
    *usual = *preferred;
}

} // namespace tw::nvidia
