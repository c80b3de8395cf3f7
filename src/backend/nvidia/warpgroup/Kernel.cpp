#include "backend/nvidia/warpgroup/Kernel.h"

#include "backend/nvidia/warpgroup/Roles.h"
#include "backend/nvidia/warpgroup/TileOrder.h"
#include "backend/simt/Lowering.h"
#include "backend/simt/Schedules.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

/// On a function whose tiles have been ordered.
constexpr llvm::StringLiteral kPreparedAttr = "nvidia.warpgroups";

/// None, with nothing changed, if the epilogue needs shared memory.
Result<std::optional<LaunchNeeds>> tryToLower(const TiledKernel &kernel, const NvidiaChip &chip,
                                              const simt::Vendor &vendor) {
  func::FuncOp original = kernel.function;
  TiledKernel copy{cast<func::FuncOp>(OpBuilder(original).clone(*original)), kernel.schedule};
  TW_TRY(const std::optional<WarpgroupPlan> plan, WarpgroupPlan::of(copy, chip));
  if (!plan) {
    copy.function.erase();
    return std::nullopt;
  }
  copy.schedule.knobs[simt::kWarpsKnob] = plan->warps;
  Roles roles(*plan);
  LaunchNeeds needs = roles.needs();
  TW_TRY(const LaunchNeeds epilogue, simt::lowerToThreads(copy, vendor, &roles));
  if (epilogue.scratchBytes > 0) {
    roles.function.erase();
    return std::nullopt;
  }
  original.erase();
  return needs;
}

} // namespace

Status prepareWarpgroups(const TiledKernel &kernel, const NvidiaChip &chip) {
  func::FuncOp function = kernel.function;
  auto plan = WarpgroupPlan::of(kernel, chip);
  if (!plan)
    return fail(ErrorKind::Schedule, "in the schedule of {}: {}", function.getName().str(),
                plan.error().message);
  if (*plan && orderTiles(function, **plan))
    function->setAttr(kPreparedAttr, UnitAttr::get(function.getContext()));
  return {};
}

Result<LaunchNeeds> lowerKernel(const TiledKernel &kernel, const NvidiaChip &chip,
                                const simt::Vendor &vendor) {
  if (kernel.function->hasAttr(kPreparedAttr)) {
    TW_TRY(std::optional<LaunchNeeds> needs, tryToLower(kernel, chip, vendor));
    if (needs)
      return std::move(*needs);
  }
  return simt::lowerToThreads(kernel, vendor);
}

void annotateWarpgroupKernels(llvm::Module &module) {
  for (llvm::Function &function : module) {
    if (llvm::none_of(function.args(), std::mem_fn(&llvm::Argument::hasByValAttr)))
      continue;
    // The copy engine reads a tensor map where it is, among the parameters.
    for (llvm::Argument &argument : function.args())
      if (argument.hasByValAttr())
        argument.addAttr(llvm::Attribute::get(module.getContext(), "nvvm.grid_constant"));
    // ptxas serializes the wgmma of a kernel that has a call.
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
          call && call->getCalledFunction() && !call->getCalledFunction()->isIntrinsic())
        call->addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

} // namespace tw::nvidia
