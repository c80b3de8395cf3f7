#include "backend/cpu/CpuBackend.h"

#include "backend/Llvm.h"
#include "backend/cpu/LateEdits.h"
#include "backend/cpu/Linker.h"
#include "backend/cpu/SearchSpace.h"
#include "backend/cpu/VectorLowering.h"
#include "backend/cpu/WordInstructions.h"
#include "backend/math/VectorMath.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr std::string_view kPipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm))";

class CpuBackend : public Backend {
public:
  CpuBackend(const CpuChip &chip, const BackendOptions &options)
      : machine{chip, options.threads, wordDotsOf(chip, options.allowTf32)} {}

  std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const override {
    return cpu::defaultSchedules(kernel, machine);
  }

  SearchSpace searchSpace(const kernel::Kernel &kernel) const override {
    return searchSpaceOf(kernel, machine);
  }

  tile::TilingPolicy tilingPolicy() const override {
    return {.peelEdges = true,
            .keepsCostlyValues = true,
            .maxTileElements = maxTileElements(machine.chip),
            .maxScratchBytes = int64_t{1} << 26,
            .wordDots = machine.wordDots};
  }

  int64_t cores() const override { return machine.threads; }

  Result<GeneratedCode> generate(ModuleOp module, std::span<const TiledKernel> kernels,
                                 CodeForm form) const override {
    const CpuChip &chip = machine.chip;
    loadLlvmDialects(module.getContext());
    GeneratedCode generated;
    for (const TiledKernel &kernel : kernels) {
      TW_TRY(generated.launches.emplace_back().scratchBytes, lowerToVectors(kernel.function, chip));
    }
    TW_CHECK(expandMath(module));

    // The record's features alone say what may be used, so the processor is the generic one.
    TW_TRY(const auto target, createTargetMachine(chip.triple, "generic", chip.features));
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    TW_TRY(const auto translated, translateToLlvm(module, *target, context));
    TW_CHECK(optimize(*translated, *target, kPipeline));
    outlineMaskedAccesses(*translated, *target);
    freezeBounds(*translated);
    if (form == CodeForm::LlvmIr) {
      llvm::raw_string_ostream(generated.code) << *translated;
    } else if (form == CodeForm::Binary) {
      TW_TRY(const auto object, emitCode(*translated, *target, llvm::CodeGenFileType::ObjectFile));
      TW_TRY(generated.code, linkSharedObject(object));
    } else {
      TW_TRY(generated.code, emitCode(*translated, *target, llvm::CodeGenFileType::AssemblyFile));
    }
    return generated;
  }

  Result<std::string> toolFingerprint() const override { return ""; }

private:
  Machine machine;
};

} // namespace

std::unique_ptr<Backend> createBackend(const CpuChip &chip, const BackendOptions &options) {
  return std::make_unique<CpuBackend>(chip, options);
}

} // namespace tw::cpu
