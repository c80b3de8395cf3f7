#include "backend/nvidia/PtxEmitter.h"

#include "target/Requirement.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"

namespace tw::nvidia {
namespace {

constexpr std::string_view kTriple = "nvptx64-nvidia-cuda";
constexpr int kPtxWithNewNames = 90;

struct Spelling {
  std::string_view intrinsic;
  std::string_view ptx;
  std::string_view constraints;
};

/// LLVM selects these only for a later chip, or a later version, than they need.
constexpr auto kSpelledOut = std::to_array<Spelling>({
    {"nanosleep", "nanosleep.u32 $0;", "r"},
    {"prefetch.L1", "prefetch.L1 [$0];", "l"},
    {"prefetch.L2", "prefetch.L2 [$0];", "l"},
    {"prefetchu.L1", "prefetchu.L1 [$0];", "l"},
    {"prefetch.local.L1", "prefetch.local.L1 [$0];", "l"},
    {"prefetch.local.L2", "prefetch.local.L2 [$0];", "l"},
    {"prefetch.global.L1", "prefetch.global.L1 [$0];", "l"},
    {"prefetch.global.L2", "prefetch.global.L2 [$0];", "l"},
    {"prefetch.global.L2.evict.last", "prefetch.global.L2::evict_last [$0];", "l"},
    {"prefetch.global.L2.evict.normal", "prefetch.global.L2::evict_normal [$0];", "l"},
    {"mbarrier.arrive.scope.cta.space.cta", "mbarrier.arrive.shared.b64 $0, [$1], $2;",
     "=l,l,r,~{memory}"},
    {"mbarrier.arrive.drop.scope.cta.space.cta", "mbarrier.arrive_drop.shared.b64 $0, [$1], $2;",
     "=l,l,r,~{memory}"},
    {"mma.xor.popc.m8n8k128.row.col.b1",
     "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {$0, $1}, {$2}, {$3}, {$4, $5};",
     "=r,=r,r,r,r,r"},
});

void spellOut(llvm::Module &module) {
  for (const auto &[intrinsic, ptx, constraints] : kSpelledOut) {
    llvm::Function *const declaration = module.getFunction(fmt::format("llvm.nvvm.{}", intrinsic));
    if (declaration == nullptr)
      continue;
    llvm::InlineAsm *const assembly = llvm::InlineAsm::get(declaration->getFunctionType(), ptx,
                                                           constraints, /*hasSideEffects=*/true);
    for (llvm::User *user : llvm::make_early_inc_range(declaration->users())) {
      auto *const call = llvm::cast<llvm::CallInst>(user);
      call->setCalledOperand(assembly);
      call->setConvergent();
    }
  }
}

} // namespace

Result<std::unique_ptr<llvm::TargetMachine>> createPtxMachine(const NvidiaChip &chip,
                                                              int ptxVersion) {
  const NvidiaChip &named = ptxVersion >= kPtxWithNewNames ? underCurrentName(chip) : chip;
  TW_TRY(auto machine, createTargetMachine(kTriple, named.name, fmt::format("+ptx{}", ptxVersion)));
  machine->Options.MCOptions.AsmVerbose = false;
  return machine;
}

Result<std::string> emitPtx(llvm::Module &module, const NvidiaChip &chip, int ptxVersion) {
  TW_TRY(const auto machine, createPtxMachine(chip, ptxVersion));
  spellOut(module);
  return emitCode(module, *machine, llvm::CodeGenFileType::AssemblyFile);
}

} // namespace tw::nvidia
