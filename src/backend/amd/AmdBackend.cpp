#include "backend/amd/AmdBackend.h"

#include "backend/Llvm.h"
#include "backend/amd/Hsaco.h"
#include "backend/amd/Instructions.h"
#include "backend/simt/GpuBackend.h"
#include "backend/simt/MathFunctions.h"

#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace tw::amd {
namespace {

/// The last two passes find what a kernel can do without: a stack for calls that might recurse, and
/// the runtime's hidden arguments.
constexpr std::string_view kPipeline =
    "always-inline,globaldce,function(early-cse,instsimplify,simplifycfg,loop-mssa(licm),early-cse,"
    "adce),cgscc(function-attrs),amdgpu-attributor";

class AmdBackend : public simt::GpuBackend {
public:
  AmdBackend(const Target &target, const BackendOptions &options)
      : GpuBackend(target, options, createVendor(*target.amd)) {}

  Result<std::string> toolFingerprint() const override {
    return std::string(embedsIr() ? "with IR" : "");
  }

private:
  Status compile(ModuleOp module, CodeForm form, GeneratedCode &generated) const override {
    TW_TRY(const auto machine, createMachine(*target.amd));
    llvm::LLVMContext context;
    TW_CHECK(simt::defineMathFunctions(module));
    TW_TRY(const auto translated, translateToLlvm(module, *machine, context));
    TW_CHECK(completeModule(*translated));
    TW_CHECK(optimize(*translated, *machine, kPipeline));
    TW_TRY(generated.code, emit(*translated, *machine, form));
    return {};
  }

  static Result<std::string> emit(llvm::Module &module, llvm::TargetMachine &machine,
                                  CodeForm form) {
    if (form == CodeForm::LlvmIr)
      return llvm::to_string(module);
    if (form == CodeForm::Assembly)
      return emitCode(module, machine, llvm::CodeGenFileType::AssemblyFile);
    return emitHsaco(module, machine);
  }
};

} // namespace

std::unique_ptr<Backend> createBackend(const Target &target, const BackendOptions &options) {
  return std::make_unique<AmdBackend>(target, options);
}

} // namespace tw::amd
