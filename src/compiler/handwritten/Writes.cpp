#include "compiler/handwritten/Writes.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

bool isAddress(Type type) {
  return isa<BaseMemRefType, LLVM::LLVMPointerType, LLVM::LLVMStructType>(type);
}

class WriteFinder {
public:
  bool mayBeWritten(Value address) {
    return seen.insert(address).second &&
           llvm::any_of(address.getUses(), [&](OpOperand &use) { return mayWrite(use); });
  }

private:
  bool mayWrite(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<nvgpu::TensorMapDescriptorType>(use.get().getType()))
      return !isa<nvgpu::TmaAsyncLoadOp, nvgpu::TmaPrefetchOp, nvgpu::TmaFenceOp,
                  nvgpu::WarpgroupGenerateDescriptorOp>(user);
    if (auto call = dyn_cast<CallOpInterface>(user)) {
      auto callee = dyn_cast_if_present<FunctionOpInterface>(call.resolveCallable());
      return !callee || callee.isExternal() || llvm::any_of(user->getResultTypes(), isAddress) ||
             use.getOperandNumber() >= callee.getNumArguments() ||
             mayBeWritten(callee.getArgument(use.getOperandNumber()));
    }
    auto effects = dyn_cast<MemoryEffectOpInterface>(user);
    const bool escapes =
        user->hasTrait<OpTrait::IsTerminator>() ||
        isa<memref::ExtractAlignedPointerAsIndexOp, LLVM::PtrToIntOp, LLVM::StoreOp>(user);
    if (!effects || escapes)
      return true;
    SmallVector<MemoryEffects::EffectInstance> all;
    effects.getEffects(all);
    const auto writesIt = [&](const MemoryEffects::EffectInstance &effect) {
      return isa<MemoryEffects::Write>(effect.getEffect()) &&
             (!effect.getValue() || effect.getValue() == use.get());
    };
    return llvm::any_of(all, writesIt) || llvm::any_of(user->getResults(), [&](Value result) {
             return isAddress(result.getType()) && mayBeWritten(result);
           });
  }

  DenseSet<Value> seen;
};

/// Whether the address may go on to something other than the user's results.
bool losesTrack(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<LLVM::StoreOp, memref::StoreOp, affine::AffineStoreOp>(user))
    return use.getOperandNumber() == 0;
  if (isa<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>(user))
    return use.getOperandNumber() > 0;
  return user->hasTrait<OpTrait::IsTerminator>() ||
         isa<memref::ExtractAlignedPointerAsIndexOp, LLVM::PtrToIntOp, LLVM::InlineAsmOp,
             NVVM::InlinePtxOp, UnrealizedConversionCastOp, CallOpInterface,
             RegionBranchOpInterface>(user);
}

} // namespace

bool mayBeWritten(Value parameter) { return WriteFinder().mayBeWritten(parameter); }

bool mayEscape(Value parameter) {
  SetVector<Value> addresses;
  addresses.insert(parameter);
  for (size_t next = 0; next < addresses.size(); ++next)
    for (OpOperand &use : addresses[next].getUses()) {
      if (losesTrack(use))
        return true;
      for (const Value result : use.getOwner()->getResults())
        if (isAddress(result.getType()) || isa<LLVM::LLVMArrayType>(result.getType()))
          addresses.insert(result);
    }
  return false;
}

} // namespace tw::handwritten
