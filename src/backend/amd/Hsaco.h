// From LLVM IR to a code object for an AMD GPU, with nothing of ROCm.
//
//   TW_TRY(auto machine, amd::createMachine(chip));
//   ... translate, link libraries ...
//   TW_CHECK(amd::completeModule(module));
//   ... optimize ...
//   TW_TRY(std::string hsaco, amd::emitHsaco(module, *machine));
#pragma once

#include "target/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::amd {

inline constexpr std::string_view kTriple = "amdgcn-amd-amdhsa";
/// The next version loads only from ROCm 6.3 on, and has nothing that we use.
inline constexpr int kCodeObjectVersion = 500;

/// `features` are LLVM's, such as "+xnack,-sramecc". One that it does not know is an error.
Result<std::unique_ptr<llvm::TargetMachine>> createMachine(const AmdChip &chip,
                                                           std::string_view features = {},
                                                           std::string_view triple = kTriple);

/// Mends what MLIR's translation leaves: it takes block and grid sizes from ROCm's device library,
/// and allocates the stack in the wrong address space.
Status completeModule(llvm::Module &module, int codeObjectVersion = kCodeObjectVersion);

/// With TILEWRIGHT_ROCM_EMBED_IR set, a code object has its LLVM IR as text in the section
/// .tilewright.ir. The tests' emulator runs that.
bool embedsIr();

/// Links with lld in this process, which also gets `linkerOptions`.
Result<std::string> emitHsaco(llvm::Module &module, llvm::TargetMachine &machine,
                              std::span<const std::string> linkerOptions = {});

} // namespace tw::amd
