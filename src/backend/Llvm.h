// The last steps of every back end that goes through LLVM.
#pragma once

#include "support/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <shared_mutex>

namespace llvm::legacy {
class PassManager;
} // namespace llvm::legacy

namespace tw {

/// Loads the dialects that translateToLlvm takes. A vendor's own dialect is the back end's to add.
void loadLlvmDialects(mlir::MLIRContext *context);

Result<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(std::string_view triple, std::string_view chip, std::string_view features);

/// Converts what is left of arith, math, scf, cf and vector in the module's llvm.funcs, and
/// translates it. Math ops become LLVM's intrinsics.
Result<std::unique_ptr<llvm::Module>> translateToLlvm(mlir::ModuleOp module,
                                                      const llvm::TargetMachine &machine,
                                                      llvm::LLVMContext &context);

/// Takes from `library` what `module` needs, as definitions that are private to it.
Status linkLibrary(llvm::Module &module, std::unique_ptr<llvm::Module> library);

/// Runs passes given as for `opt -passes`. Our code is already vectorized and unrolled, so a few
/// passes do in a millisecond what O3 does in twenty.
Status optimize(llvm::Module &module, llvm::TargetMachine &machine, std::string_view pipeline);

Result<std::string> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                             llvm::CodeGenFileType type);
/// The code generator's passes are added to `manager`, which is empty.
Result<std::string> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                             llvm::CodeGenFileType type,
                             std::unique_ptr<llvm::legacy::PassManager> manager);

/// lld resets LLVM's global options, so it holds this alone while optimize and emitCode share it.
std::shared_mutex &llvmOptionsMutex();

} // namespace tw
