#include "backend/cpu/CpuBackend.h"

#include "backend/Llvm.h"
#include "backend/cpu/LateEdits.h"
#include "backend/cpu/Linker.h"
#include "backend/cpu/Scalarized.h"
#include "backend/cpu/SearchSpace.h"
#include "backend/cpu/VectorLowering.h"
#include "backend/cpu/WordInstructions.h"
#include "backend/math/VectorMath.h"
#include "runtime/Parallel.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr std::string_view kPipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm))";
/// Kernels are compiled side by side, in up to so many objects. That the number of cores has no say
/// makes the code the same everywhere.
constexpr size_t kMostObjects = 32;

/// Lowers `kernels`, which are the functions of `module`. The binary form is an object file.
Result<GeneratedCode> compileTogether(ModuleOp module, std::span<const TiledKernel> kernels,
                                      const CpuChip &chip, CodeForm form) {
  GeneratedCode generated;
  for (const TiledKernel &kernel : kernels) {
    TW_TRY(generated.launches.emplace_back().scratchBytes, lowerToVectors(kernel.function, chip));
  }
  replaceScalarized(module, chip);
  TW_CHECK(expandMath(module));

  // The record's features alone say what may be used, so the processor is the generic one.
  TW_TRY(const auto target, createTargetMachine(chip.triple, "generic", chip.features));
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  TW_TRY(const auto translated, translateToLlvm(module, *target, context));
  TW_CHECK(optimize(*translated, *target, kPipeline));
  outlineMaskedAccesses(*translated, *target);
  if (target->getTargetTriple().isX86())
    clampBySelects(*translated);
  freezeBounds(*translated);
  if (form == CodeForm::LlvmIr) {
    llvm::raw_string_ostream(generated.code) << *translated;
    return generated;
  }
  TW_TRY(generated.code, emitCode(*translated, *target,
                                  form == CodeForm::Binary ? llvm::CodeGenFileType::ObjectFile
                                                           : llvm::CodeGenFileType::AssemblyFile));
  return generated;
}

/// Moves the kernels into modules of their own, and gives the object of each.
std::vector<Result<GeneratedCode>> compileInParallel(std::span<const TiledKernel> kernels,
                                                     const CpuChip &chip) {
  const size_t count = std::min(kernels.size(), kMostObjects);
  const auto startOf = [&](size_t part) { return kernels.begin() + part * kernels.size() / count; };
  std::vector<OwningOpRef<ModuleOp>> modules;
  for (size_t part = 0; part < count; ++part) {
    Block *body =
        modules.emplace_back(ModuleOp::create(startOf(part)->function->getLoc()))->getBody();
    for (const TiledKernel &kernel : std::span(startOf(part), startOf(part + 1)))
      kernel.function->moveBefore(body, body->end());
  }
  std::vector<Result<GeneratedCode>> objects(count);
  MLIRContext *context = kernels.front().function->getContext();
  context->enableMultithreading(count > 1); // which makes it lock its tables
  runtime::forEachInParallel(count, [&](size_t part) {
    objects[part] =
        compileTogether(*modules[part], {startOf(part), startOf(part + 1)}, chip, CodeForm::Binary);
  });
  context->disableMultithreading();
  return objects;
}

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
    loadLlvmDialects(module.getContext());
    if (form != CodeForm::Binary)
      return compileTogether(module, kernels, machine.chip, form);
    const std::vector<Result<GeneratedCode>> parts = compileInParallel(kernels, machine.chip);
    GeneratedCode generated;
    std::vector<std::string_view> objects;
    for (const Result<GeneratedCode> &part : parts) {
      if (!part)
        return part;
      objects.push_back(part->code);
      llvm::append_range(generated.launches, part->launches);
    }
    TW_TRY(generated.code, linkSharedObject(objects));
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
