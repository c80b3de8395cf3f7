#include "backend/nvidia/warpgroup/Kernel.h"

#include "backend/nvidia/tensormemory/Roles.h"
#include "backend/nvidia/warpgroup/AttentionRoles.h"
#include "backend/nvidia/warpgroup/Roles.h"
#include "backend/nvidia/warpgroup/TileOrder.h"
#include "backend/simt/Lowering.h"
#include "backend/simt/Prepare.h"
#include "backend/simt/Schedules.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

/// On a function whose tiles have been ordered.
constexpr llvm::StringLiteral kPreparedAttr = "nvidia.warpgroups";

/// Null if the kernel has to take the ordinary path.
Result<std::unique_ptr<Frame>> rolesFor(const TiledKernel &kernel, const NvidiaChip &chip,
                                        const simt::Vendor &vendor) {
  TW_TRY(const std::optional<WarpgroupPlan> matmul, WarpgroupPlan::of(kernel, chip));
  if (matmul && matmul->multiplier == Multiplier::Wgmma)
    return createWgmmaRoles(*matmul, chip);
  if (matmul && matmul->multiplier == Multiplier::TensorMemory)
    return createTensorMemoryRoles(*matmul, chip);
  if (matmul)
    return createMmaSyncRoles(*matmul, chip, vendor);
  simt::prepare(kernel.function); // which moves and joins the loads that the plan is about
  TW_TRY(const std::optional<AttentionPlan> attention, AttentionPlan::of(kernel, chip));
  return attention ? createAttentionRoles(*attention, chip) : nullptr;
}

/// None, with nothing changed, if what is left to simt needs shared memory.
Result<std::optional<LaunchNeeds>> tryToLower(const TiledKernel &kernel, const NvidiaChip &chip,
                                              const simt::Vendor &vendor) {
  func::FuncOp original = kernel.function;
  TiledKernel copy{cast<func::FuncOp>(OpBuilder(original).clone(*original)), kernel.schedule};
  TW_TRY(const std::unique_ptr<Frame> roles, rolesFor(copy, chip, vendor));
  if (!roles) {
    copy.function.erase();
    return std::nullopt;
  }
  copy.schedule.knobs[simt::kWarpsKnob] = roles->shape.warpsPerTile;
  TW_TRY(const LaunchNeeds rest, simt::lowerToThreads(copy, vendor, roles.get()));
  if (rest.scratchBytes > 0) {
    roles->function.erase();
    return std::nullopt;
  }
  original.erase();
  return roles->needs();
}

/// False if the kernel has to take the ordinary path.
Result<bool> orderPrograms(const TiledKernel &kernel, const NvidiaChip &chip) {
  TW_TRY(const std::optional<WarpgroupPlan> matmul, WarpgroupPlan::of(kernel, chip));
  if (matmul)
    return orderTiles(kernel.function, *matmul);
  TW_TRY(const std::optional<AttentionPlan> attention, AttentionPlan::of(kernel, chip));
  if (attention)
    orderByLength(kernel.function, attention->loop, attention->group, chip.limits.typicalCores);
  return attention.has_value();
}

} // namespace

Status prepareWarpgroups(const TiledKernel &kernel, const NvidiaChip &chip) {
  func::FuncOp function = kernel.function;
  const Result<bool> isPrepared = orderPrograms(kernel, chip);
  if (!isPrepared)
    return fail(ErrorKind::Schedule, "in the schedule of {}: {}", function.getName().str(),
                isPrepared.error().message);
  if (*isPrepared)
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
