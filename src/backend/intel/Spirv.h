// From LLVM IR to SPIR-V for OpenCL or Level Zero on an Intel GPU. The driver compiles the rest.
//
//   TW_TRY(auto machine, intel::createMachine());
//   intel::carryBFloat16AsIntegers(module);
//   ... translate, link libraries, optimize ...
//   TW_TRY(std::string spirv, intel::emitSpirv(translated, *machine));
#pragma once

#include "support/Error.h"

#include "mlir/IR/Operation.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::intel {

inline constexpr std::string_view kTriple = "spirv64-unknown-unknown";

/// Its code may use the SPIR-V extensions that Intel's drivers have.
Result<std::unique_ptr<llvm::TargetMachine>> createMachine(std::string_view triple = kTriple);

/// LLVM aborts on bf16. For the llvm dialect, once nothing computes on bf16 any more.
void carryBFloat16AsIntegers(mlir::Operation *root);

/// A call whose convention is not its callee's is undefined, and LLVM would remove it.
void matchCallingConventions(llvm::Module &module);

/// Intel's runtime for CPUs takes a negation for the same in all work-items, and so keeps only one
/// across a barrier. This flips the sign with a mask that its optimizer cannot know.
void hideNegations(llvm::Module &module);

/// A kernel with this attribute of LLVM's asks for 256 registers in place of 128.
inline constexpr llvm::StringLiteral kLargeRegistersAttr = "intel-large-registers";

/// The binary, or with AssemblyFile its text. It first rewrites what LLVM would get wrong or drop.
Result<std::string> emitSpirv(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::CodeGenFileType type = llvm::CodeGenFileType::ObjectFile);

/// Whether a function's name is that of a builtin of OpenCL C or SPIR-V, which the driver defines.
bool isBuiltin(llvm::StringRef name);

} // namespace tw::intel
