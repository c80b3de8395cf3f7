#include "backend/cpu/LateEdits.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

namespace tw::cpu {
namespace {

bool isEmulated(const llvm::Function &intrinsic, llvm::CallInst &call,
                const llvm::TargetMachine &machine) {
  const bool isLoad = intrinsic.getIntrinsicID() == llvm::Intrinsic::masked_load;
  llvm::Type *type = isLoad ? call.getType() : call.getArgOperand(0)->getType();
  // A constant mask needs no branches. Wider elements are loaded among accumulators, which a call
  // would push out of their registers. With AVX-512, LLVM aborts on a parameter of one mask bit.
  if (llvm::isa<llvm::Constant>(call.getArgOperand(isLoad ? 1 : 2)) ||
      llvm::cast<llvm::FixedVectorType>(type)->getNumElements() == 1 ||
      type->getScalarSizeInBits() > 16)
    return false;
  return !machine.getTargetTransformInfo(*call.getFunction())
              .isLegalMaskedLoad(type, llvm::Align(1), /*AddressSpace=*/0);
}

/// Of a row's last few pieces, only one has a mask that is mixed.
void returnIfMaskIsUniform(llvm::IRBuilder<> &builder, llvm::Function &load) {
  const auto returnIf = [&](llvm::Value *condition, llvm::function_ref<llvm::Value *()> result) {
    auto *taken = llvm::BasicBlock::Create(load.getContext(), "", &load);
    auto *otherwise = llvm::BasicBlock::Create(load.getContext(), "", &load);
    builder.CreateCondBr(condition, taken, otherwise);
    builder.SetInsertPoint(taken);
    builder.CreateRet(result());
    builder.SetInsertPoint(otherwise);
  };
  llvm::Value *mask = load.getArg(1);
  returnIf(builder.CreateAndReduce(mask), [&] {
    return builder.CreateAlignedLoad(load.getReturnType(), load.getArg(0), llvm::Align(1));
  });
  returnIf(builder.CreateNot(builder.CreateOrReduce(mask)), [&] { return load.getArg(2); });
}

llvm::Function *createWrapper(llvm::Function &intrinsic) {
  auto *wrapper =
      llvm::Function::Create(intrinsic.getFunctionType(), llvm::Function::InternalLinkage,
                             "outlined." + intrinsic.getName(), intrinsic.getParent());
  wrapper->setDoesNotThrow();
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(intrinsic.getContext(), "", wrapper));
  if (intrinsic.getIntrinsicID() == llvm::Intrinsic::masked_load)
    returnIfMaskIsUniform(builder, *wrapper);
  llvm::Value *result = builder.CreateCall(
      &intrinsic, llvm::to_vector_of<llvm::Value *>(llvm::make_pointer_range(wrapper->args())));
  builder.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
  return wrapper;
}

bool isBound(const llvm::Instruction &instruction) {
  return instruction.getType()->isIntegerTy(64) &&
         (instruction.isIntDivRem() || llvm::isa<llvm::MinMaxIntrinsic>(instruction) ||
          instruction.getOpcode() == llvm::Instruction::And);
}

} // namespace

void outlineMaskedAccesses(llvm::Module &module, const llvm::TargetMachine &machine) {
  for (llvm::Function &intrinsic : module) {
    if (intrinsic.getIntrinsicID() != llvm::Intrinsic::masked_load &&
        intrinsic.getIntrinsicID() != llvm::Intrinsic::masked_store)
      continue;
    llvm::Function *wrapper = nullptr;
    for (llvm::User *user : llvm::to_vector(intrinsic.users()))
      if (auto *call = llvm::cast<llvm::CallInst>(user); isEmulated(intrinsic, *call, machine)) {
        wrapper = wrapper != nullptr ? wrapper : createWrapper(intrinsic);
        call->setCalledFunction(wrapper);
      }
  }
}

void clampBySelects(llvm::Module &module) {
  using namespace llvm::PatternMatch;
  for (llvm::Function &function : module)
    for (llvm::Instruction &clamp : llvm::make_early_inc_range(llvm::instructions(function))) {
      llvm::Value *value = nullptr;
      const llvm::APFloat *known = nullptr;
      const bool raises = match(&clamp, m_FMaximum(m_Value(value), m_APFloat(known)));
      if ((!raises && !match(&clamp, m_FMinimum(m_Value(value), m_APFloat(known)))) ||
          known->isNaN())
        continue;
      llvm::IRBuilder<> builder(&clamp);
      llvm::Value *limit = clamp.getOperand(1);
      llvm::Value *isBeyond =
          raises ? builder.CreateFCmpOGT(limit, value) : builder.CreateFCmpOLT(limit, value);
      clamp.replaceAllUsesWith(builder.CreateSelect(isBeyond, limit, value));
      clamp.eraseFromParent();
    }
}

void freezeBounds(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &bound : llvm::instructions(function))
      if (isBound(bound)) {
        auto *frozen = new llvm::FreezeInst(&bound, "", std::next(bound.getIterator()));
        bound.replaceAllUsesWith(frozen);
        frozen->setOperand(0, &bound);
      }
}

} // namespace tw::cpu
