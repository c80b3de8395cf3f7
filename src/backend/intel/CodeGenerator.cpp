#include "backend/intel/CodeGenerator.h"

#include "backend/Llvm.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <mutex>

namespace tw::intel {
namespace {

/// Gives the blocks new numbers, or their own again, which they need when they are freed.
template <bool Restores>
class Renumbering final : public llvm::MachineFunctionPass {
public:
  Renumbering() : MachineFunctionPass(id) {}

  bool runOnMachineFunction(llvm::MachineFunction &function) override {
    static int unused = 0;
    for (int own = 0; std::cmp_less(own, function.getNumBlockIDs()); ++own)
      if (llvm::MachineBasicBlock *block = function.getBlockNumbered(own))
        block->setNumber(Restores ? own : unused++);
    return false;
  }

  void getAnalysisUsage(llvm::AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

private:
  static inline char id = 0;
};

class Passes final : public llvm::legacy::PassManager {
public:
  void add(llvm::Pass *pass) override {
    if (pass->getPassName() != "SPIRV Assembly Printer")
      return PassManager::add(pass);
    PassManager::add(new Renumbering<false>());
    PassManager::add(pass);
    PassManager::add(new Renumbering<true>());
  }
};

} // namespace

Result<std::string> runCodeGenerator(llvm::Module &module, llvm::TargetMachine &machine,
                                     llvm::CodeGenFileType type) {
  using Lock = std::scoped_lock<std::mutex>;
  static std::mutex mutex;
  const auto lock = std::make_unique<Lock>(mutex);
  const llvm::CrashRecoveryContextCleanupRegistrar<Lock> onCrash(lock.get());
  return emitCode(module, machine, type, std::make_unique<Passes>());
}

} // namespace tw::intel
