#include "backend/nvidia/Toolchain.h"

#include "backend/Verifier.h"
#include "backend/handwritten/Lowering.h"
#include "backend/nvidia/Libdevice.h"
#include "backend/nvidia/PtxEmitter.h"
#include "backend/nvidia/Toolkit.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using tw::handwritten::runPass;

namespace tw::nvidia {
namespace {

/// What the driver links by itself.
constexpr std::array<StringLiteral, 4> kSystemCalls{"vprintf", "malloc", "free", "__assertfail"};
constexpr unsigned kSharedSpace = 3;

/// Upstream lowers nvgpu before it outlines kernels, so it never meets this type as a parameter.
void passDescriptorsAsPointers(gpu::GPUFuncOp function) {
  OpBuilder builder = OpBuilder::atBlockBegin(&function.front());
  for (BlockArgument argument : function.getArguments()) {
    const Type type = argument.getType();
    if (!isa<nvgpu::TensorMapDescriptorType>(type))
      continue;
    argument.setType(LLVM::LLVMPointerType::get(builder.getContext()));
    auto cast = UnrealizedConversionCastOp::create(builder, argument.getLoc(), type, argument);
    argument.replaceAllUsesExcept(cast.getResult(0), cast);
  }
  const auto types = llvm::to_vector(function.front().getArgumentTypes());
  function.setFunctionType(builder.getFunctionType(
      ArrayRef(types).take_front(function.getNumArguments()), function.getResultTypes()));
}

/// The copy engine reads a tensor map where it is, among the parameters.
void passTensorMapsByValue(LLVM::LLVMFuncOp kernel) {
  const auto count =
      dyn_cast_if_present<IntegerAttr>(kernel->removeAttr(handwritten::kTensorMapsAttr));
  if (!count)
    return;
  Builder builder(kernel.getContext());
  const Type bytes = LLVM::LLVMArrayType::get(builder.getI8Type(), runtime::TensorMap::kBytes);
  const unsigned end = kernel.getNumArguments();
  for (unsigned index = end - count.getInt(); index < end; ++index) {
    kernel.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(), TypeAttr::get(bytes));
    kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                      builder.getI64IntegerAttr(runtime::TensorMap::kAlignment));
    kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(), builder.getUnitAttr());
  }
}

/// Swizzles follow the bits of addresses, and upstream aligns dynamic shared memory to 16 bytes.
void alignForSwizzles(gpu::GPUModuleOp lowered) {
  constexpr uint64_t kLeastForCopies = 128;
  constexpr uint64_t kPatternBytes = 1024;
  const auto findUse = [](Operation *op) {
    const StringRef name = op->getName().getStringRef();
    const bool found =
        name.starts_with("nvvm.cp.async.bulk.tensor") || name.starts_with("nvvm.wgmma");
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!lowered.walk(findUse).wasInterrupted())
    return;
  for (LLVM::GlobalOp global : lowered.getOps<LLVM::GlobalOp>()) {
    const uint64_t bytes = DataLayout().getTypeSize(global.getGlobalType());
    if (global.getAddrSpace() == kSharedSpace && (bytes == 0 || bytes >= kLeastForCopies))
      global.setAlignment(std::max(global.getAlignment().value_or(1),
                                   bytes % kPatternBytes == 0 ? kPatternBytes : kLeastForCopies));
  }
}

/// A shared array of no elements stands for dynamic shared memory, which PTX declares as extern.
void declareDynamicSharedMemory(llvm::Module &module) {
  for (llvm::GlobalVariable &global : module.globals())
    if (global.getAddressSpace() == kSharedSpace && global.getValueType()->isEmptyTy()) {
      global.setInitializer(nullptr);
      global.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
}

/// ptxas names a line of PTX that the user has not seen.
Failure withQuotedLine(Error error, StringRef ptx) {
  StringRef number = StringRef(error.message).split(", line ").second;
  SmallVector<StringRef> lines;
  ptx.split(lines, '\n');
  if (size_t line = 0; !number.consumeInteger(10, line) && line >= 1 && line <= lines.size())
    error.notes.push_back(
        fmt::format("line {} of the PTX is: {}", line, lines[line - 1].trim().str()));
  if (error.kind == ErrorKind::Internal)
    error.kind = ErrorKind::Input;
  return Failure(std::move(error));
}

class NvidiaToolchain final : public handwritten::Toolchain {
public:
  using Toolchain::Toolchain;

  Result<std::string> toolFingerprint() const override { return nvidia::toolFingerprint(); }

private:
  LogicalResult lowerToOwnDialect(gpu::GPUModuleOp module) const override {
    // LLVM renames only what is private to the module, and aborts on the rest.
    if (failed(handwritten::checkIdentifiers(module, "PTX")))
      return failure();
    if (handwritten::isLowered(module, options.settings))
      return success();
    if (failed(handwritten::simplifyForLlvm(module, chip.limits.lanesPerSubgroup)))
      return failure();
    if (module.getContext()->getLoadedDialect<nvgpu::NVGPUDialect>() != nullptr) {
      module.walk(passDescriptorsAsPointers);
      if (failed(runPass(module, createConvertNVGPUToNVVMPass())))
        return failure();
    }
    if (failed(runPass(module, createSCFToControlFlowPass())) ||
        failed(runPass(module, createConvertGpuOpsToNVVMOps())))
      return failure();
    alignForSwizzles(module);
    return success();
  }

  Result<std::unique_ptr<llvm::TargetMachine>> createMachine(gpu::GPUModuleOp lowered) override {
    if (options.settings.triple != options.settings.vendor->defaultTriple)
      return fail(ErrorKind::Unsupported, "PTX is made for the triple {} alone, not for {}",
                  options.settings.vendor->defaultTriple, options.settings.triple);
    ptxVersion = ptxVersionFor(lowered, options.target);
    return createPtxMachine(chip, ptxVersion);
  }

  LogicalResult finishLowering(gpu::GPUModuleOp lowered) const override {
    registerNVVMDialectTranslation(*lowered.getContext());
    lowered.walk(passTensorMapsByValue);
    return runPass(lowered, createConvertNVVMToLLVMPass());
  }

  Status complete(llvm::Module &module, llvm::TargetMachine &machine) const override {
    declareDynamicSharedMemory(module);
    if (options.settings.has("fast")) {
      llvm::FastMathFlags flags = llvm::FastMathFlags::getFast();
      flags.setNoNaNs(false);
      flags.setNoInfs(false);
      handwritten::relaxFloats(module, flags);
    }
    if (options.settings.has("ftz"))
      module.addModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", 1);
    TW_CHECK(linkLibdevice(module, machine));
    if (options.settings.has("ftz"))
      handwritten::flushDenormals(module);
    return {};
  }

  bool isBuiltIn(const llvm::GlobalValue &symbol) const override {
    return symbol.getAddressSpace() == kSharedSpace ||
           llvm::is_contained(kSystemCalls, symbol.getName());
  }

  Result<GeneratedCode> emit(llvm::Module &module, llvm::TargetMachine &,
                             CodeForm form) const override {
    GeneratedCode generated;
    TW_TRY(generated.code, emitPtx(module, chip, ptxVersion));
    if (form == CodeForm::Assembly)
      return generated;
    std::vector<std::string> flags = options.settings.commandOptions;
    const auto setsLevel = [](StringRef flag) {
      return flag.starts_with("-O") || flag.starts_with("--opt-level");
    };
    if (llvm::none_of(flags, setsLevel))
      flags.push_back(fmt::format("--opt-level={}", options.settings.optLevel));
    generated.portableCode = std::move(generated.code);
    std::string log;
    Result<std::string> cubin = assemble(generated.portableCode, chip.name, flags, &log);
    if (!cubin)
      return withQuotedLine(cubin.error(), generated.portableCode);
    fmt::print(stderr, "{}", log);
    generated.code = std::move(*cubin);
    if (form == CodeForm::Disassembly) {
      TW_TRY(generated.code, disassemble(generated.code));
    }
    return generated;
  }

  const NvidiaChip &chip = *options.target.nvidia;
  int ptxVersion = 0;
};

} // namespace

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options) {
  return std::make_unique<NvidiaToolchain>(std::move(options));
}

} // namespace tw::nvidia
