#include "backend/intel/Toolchain.h"

#include "backend/Llvm.h"
#include "backend/handwritten/Lowering.h"
#include "backend/intel/Spirv.h"
#include "backend/intel/Xmx.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/GPUToLLVMSPV/GPUToLLVMSPVPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Target/LLVMIR/Dialect/XeVM/XeVMToLLVMIRTranslation.h"

using namespace mlir;
using tw::handwritten::runPass;

namespace tw::intel {
namespace {

constexpr StringLiteral kSubgroupSizeAttr = "intel_reqd_sub_group_size";

/// Upstream would make them parameters, and a kernel has the same parameters for every vendor.
void makeWorkgroupBuffersGlobal(gpu::GPUFuncOp function) {
  SymbolTable symbols(function->getParentOp());
  for (BlockArgument buffer : function.getWorkgroupAttributions()) {
    ImplicitLocOpBuilder builder(buffer.getLoc(), function.getContext());
    const auto type = cast<MemRefType>(buffer.getType());
    const StringAttr name = symbols.insert(memref::GlobalOp::create(
        builder, "workgroup", builder.getStringAttr("private"), type, builder.getUnitAttr(),
        /*constant=*/false, builder.getI64IntegerAttr(16)));
    builder.setInsertionPointToStart(&function.front());
    buffer.replaceAllUsesWith(memref::GetGlobalOp::create(builder, type, name));
  }
  function.front().eraseArguments(function.getNumArguments(),
                                  function.getNumWorkgroupAttributions());
  function->removeAttr(gpu::GPUFuncOp::getNumWorkgroupAttributionsAttrName());
  function.removeWorkgroupAttribAttrsAttr();
}

/// Upstream takes a memref without a memory space for a global one, even if it is on the stack.
void makePrivate(Value buffer) {
  const auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || type.getMemorySpace())
    return;
  buffer.setType(MemRefType(MemRefType::Builder(type).setMemorySpace(
      gpu::AddressSpaceAttr::get(type.getContext(), gpu::AddressSpace::Private))));
  for (Operation *user : buffer.getUsers())
    llvm::for_each(user->getResults(), makePrivate);
}

/// LLVM would spell them out with integers of odd widths, which SPIR-V lacks.
void spellOutMaskedAccesses(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorMaskedLoadStoreEmulationPatterns(patterns);
  vector::populateVectorGatherToConditionalLoadPatterns(patterns);
  std::ignore = applyPatternsGreedily(module, std::move(patterns));
}

/// Converts all that the gpu dialect's own conversion leaves, in OpenCL's address spaces.
LogicalResult convertRest(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  populateGpuMemorySpaceAttributeConversions(types);
  LLVMConversionTarget target(*context);
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    if (const auto *conversion = dyn_cast<ConvertToLLVMPatternInterface>(dialect))
      conversion->populateConvertToLLVMConversionPatterns(target, types, patterns);
  target.addLegalOp<cf::AssertOp>(); // to be refused: SPIR-V cannot stop a kernel
  return applyPartialConversion(module, target, std::move(patterns));
}

class IntelToolchain final : public handwritten::Toolchain {
public:
  using Toolchain::Toolchain;

private:
  LogicalResult lowerToOwnDialect(gpu::GPUModuleOp module) const override {
    // Intel's runtime for CPUs parses a function's name, and aborts on a comma in it.
    if (failed(handwritten::checkIdentifiers(module, "OpenCL")))
      return failure();
    if (handwritten::isLowered(module, options.settings))
      return success();
    const int lanes = options.target.gpuLimits()->lanesPerSubgroup;
    if (failed(handwritten::simplifyForLlvm(module, lanes)) ||
        failed(runPass(module, arith::createArithEmulateUnsupportedFloats(
                                   {.sourceTypeStrs = {"bf16"}, .targetTypeStr = "f32"}))) ||
        failed(handwritten::inlineMath(module)))
      return failure();
    spellOutMaskedAccesses(module);
    for (gpu::GPUFuncOp function : module.getOps<gpu::GPUFuncOp>()) {
      makeWorkgroupBuffersGlobal(function);
      if (!function->hasAttr(kSubgroupSizeAttr))
        function->setAttr(kSubgroupSizeAttr, Builder(function).getI32IntegerAttr(lanes));
    }
    module.walk([](memref::AllocaOp buffer) { makePrivate(buffer); });
    return success(
        succeeded(runPass(module, createSCFToControlFlowPass())) &&
        succeeded(runPass(module, createConvertGpuOpsToLLVMSPVOps({.use64bitIndex = true}))) &&
        succeeded(convertRest(module)));
  }

  Result<std::unique_ptr<llvm::TargetMachine>> createMachine(gpu::GPUModuleOp) override {
    return intel::createMachine(options.settings.triple);
  }

  LogicalResult finishLowering(gpu::GPUModuleOp lowered) const override {
    registerXeVMDialectTranslation(*lowered.getContext());
    if (failed(lowerXeVM(lowered)))
      return failure();
    carryBFloat16AsIntegers(lowered);
    for (LLVM::LLVMFuncOp function : lowered.getOps<LLVM::LLVMFuncOp>()) {
      if (function->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
        function.setCConv(LLVM::CConv::SPIR_KERNEL);
      if (function.getCConv() != LLVM::CConv::SPIR_KERNEL)
        function.removeIntelReqdSubGroupSizeAttr();
      else if (!function.getIntelReqdSubGroupSize())
        function.setIntelReqdSubGroupSize(options.target.gpuLimits()->lanesPerSubgroup);
    }
    return verify(lowered);
  }

  Status complete(llvm::Module &module, llvm::TargetMachine &) const override {
    matchCallingConventions(module);
    for (llvm::Function &function : module)
      if (function.hasLocalLinkage()) // whose name `checkIdentifiers` lets pass
        function.setName("helper");
    return {};
  }

  bool isBuiltIn(const llvm::GlobalValue &symbol) const override {
    return isBuiltin(symbol.getName());
  }

  Result<GeneratedCode> emit(llvm::Module &module, llvm::TargetMachine &machine,
                             CodeForm form) const override {
    using enum llvm::CodeGenFileType;
    // The code generator aborts on an alloca with a count, and on a phi of structs or arrays.
    TW_CHECK(optimize(module, machine,
                      "function(instcombine<no-verify-fixpoint>,reg2mem,sroa,instsimplify,adce)"));
    if (!options.target.intel->hasDpas)
      hideNegations(module);
    TW_TRY(std::string code,
           emitSpirv(module, machine, form == CodeForm::Binary ? ObjectFile : AssemblyFile));
    return GeneratedCode{.code = std::move(code)};
  }
};

} // namespace

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options) {
  return std::make_unique<IntelToolchain>(std::move(options));
}

} // namespace tw::intel
