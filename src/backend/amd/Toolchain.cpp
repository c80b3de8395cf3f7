#include "backend/amd/Toolchain.h"

#include "backend/Llvm.h"
#include "backend/Verifier.h"
#include "backend/amd/Hsaco.h"
#include "backend/handwritten/Lowering.h"

#include "mlir/Conversion/ArithToAMDGPU/ArithToAMDGPU.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace mlir;
using tw::handwritten::runPass;

namespace tw::amd {
namespace {

constexpr unsigned kSharedSpace = 3;

/// There is nowhere to print the message to.
void replaceByTrap(cf::AssertOp assertion) {
  ImplicitLocOpBuilder builder(assertion.getLoc(), assertion);
  auto branch = scf::IfOp::create(builder, assertion.getArg(), /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.elseBlock());
  LLVM::Trap::create(builder);
  assertion.erase();
}

/// Upstream would have these come from ROCm's library, though each is an instruction.
void keepAsIntrinsic(Operation *op) {
  if (!isa<LLVM::FFloorOp, LLVM::FCeilOp>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const StringAttr name =
      builder.getStringAttr(isa<LLVM::FFloorOp>(op) ? "llvm.floor" : "llvm.ceil");
  op->replaceAllUsesWith(
      LLVM::CallIntrinsicOp::create(builder, op->getResult(0).getType(), name, op->getOperands()));
  op->erase();
}

/// Where it sees a width of 64, upstream uses gfx950's permlane_swap on every later chip too.
void hideWidth(gpu::ShuffleOp shuffle) {
  OpBuilder builder(shuffle);
  shuffle.getWidthMutable().assign(
      LLVM::FreezeOp::create(builder, shuffle.getLoc(), shuffle.getWidth()));
}

bool hasMfma(const AmdChip &chip) { return chip.architecture <= AmdChip::Architecture::Cdna4; }

/// Upstream refuses it too, but says that it needs gfx908 or later.
LogicalResult refuseMfma(gpu::GPUModuleOp module) {
  std::vector<std::string_view> names;
  for (const AmdChip &chip : llvm::make_filter_range(amdChips(), hasMfma))
    names.push_back(chip.name);
  const auto refuse = [&](Operation *op) -> WalkResult {
    if (op->getName().getStringRef() != "amdgpu.mfma")
      return WalkResult::advance();
    return emitError(op->getLoc(),
                     fmt::format("amdgpu.mfma needs one of {}", fmt::join(names, ", ")));
  };
  return failure(module.walk(refuse).wasInterrupted());
}

class AmdToolchain final : public handwritten::Toolchain {
public:
  using Toolchain::Toolchain;

  int lanes() const {
    const bool isWidened = StringRef(options.settings.features).contains("+wavefrontsize64");
    return isWidened ? 64 : chip.limits.lanesPerSubgroup;
  }

private:
  LogicalResult lowerToOwnDialect(gpu::GPUModuleOp module) const override {
    module->setAttr(kLanesAttr, Builder(module).getI64IntegerAttr(lanes()));
    if (handwritten::isLowered(module, options.settings))
      return success();
    const std::string chipset(chip.name);
    if ((!hasMfma(chip) && failed(refuseMfma(module))) ||
        failed(handwritten::simplifyForLlvm(module, lanes())) ||
        failed(handwritten::inlineMath(module)))
      return failure();
    module.walk(replaceByTrap);
    module.walk(keepAsIntrinsic);
    if (lanes() != chip.limits.lanesPerSubgroup)
      module.walk(hideWidth);
    return success(
        succeeded(runPass(module, createArithToAMDGPUConversionPass({.chipset = chipset}))) &&
        succeeded(runPass(module, createSCFToControlFlowPass())) &&
        succeeded(runPass(module, createConvertGpuOpsToROCDLOps(
                                      {.chipset = chipset, .runtime = gpu::amd::Runtime::HIP}))));
  }

  Result<std::unique_ptr<llvm::TargetMachine>> createMachine(gpu::GPUModuleOp) override {
    return amd::createMachine(chip, options.settings.features, options.settings.triple);
  }

  LogicalResult finishLowering(gpu::GPUModuleOp lowered) const override {
    registerROCDLDialectTranslation(*lowered.getContext());
    return success();
  }

  Status complete(llvm::Module &module, llvm::TargetMachine &) const override {
    const bool isFast = options.settings.has("fast");
    const bool isFinite = isFast || options.settings.has("finite_only");
    const bool isUnsafe = isFast || options.settings.has("unsafe_math");
    const bool flushes = isFast || options.settings.has("daz");
    const bool hasExactRoots = !isFast && !options.settings.has("unsafe_sqrt");
    llvm::FastMathFlags flags = isUnsafe ? llvm::FastMathFlags::getFast() : llvm::FastMathFlags();
    flags.setNoNaNs(isFinite);
    flags.setNoInfs(isFinite);
    handwritten::relaxFloats(module, flags);
    if (flushes)
      handwritten::flushDenormals(module);

    // ROCm's device libraries, if the user links them, read their settings from these.
    const int abi = std::stoi(options.settings.abi);
    const llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(chip.name);
    const std::map<StringRef, unsigned> constants{
        {"__oclc_finite_only_opt", isFinite},
        {"__oclc_unsafe_math_opt", isUnsafe},
        {"__oclc_daz_opt", flushes},
        {"__oclc_correctly_rounded_sqrt32", hasExactRoots},
        {"__oclc_wavefrontsize64", lanes() == 64},
        {"__oclc_ISA_version", isa.Major * 1000 + isa.Minor * 100 + isa.Stepping},
        {"__oclc_ABI_version", abi}};
    for (llvm::GlobalVariable &global : module.globals())
      if (global.isDeclaration() && constants.contains(global.getName())) {
        global.setInitializer(
            llvm::ConstantInt::get(global.getValueType(), constants.at(global.getName())));
        global.setLinkage(llvm::GlobalValue::InternalLinkage);
        global.setConstant(true);
      }
    return completeModule(module, abi);
  }

  bool isBuiltIn(const llvm::GlobalValue &symbol) const override {
    return symbol.getAddressSpace() == kSharedSpace; // dynamic shared memory
  }

  Result<GeneratedCode> emit(llvm::Module &module, llvm::TargetMachine &machine,
                             CodeForm form) const override {
    TW_TRY(std::string code, form == CodeForm::Binary
                                 ? emitHsaco(module, machine, options.settings.commandOptions)
                                 : emitCode(module, machine, llvm::CodeGenFileType::AssemblyFile));
    return GeneratedCode{.code = std::move(code)};
  }

  const AmdChip &chip = *options.target.amd;
};

} // namespace

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options) {
  auto toolchain = std::make_unique<AmdToolchain>(std::move(options));
  const handwritten::BuildOptions &given = toolchain->options;
  if (given.settings.has("no_wave64") && toolchain->lanes() == 64)
    return fail(ErrorKind::Input, "wave64 is off, but the waves of {} have 64 lanes",
                given.target.str());
  TW_CHECK(createMachine(*given.target.amd, given.settings.features, given.settings.triple));
  return toolchain;
}

} // namespace tw::amd
