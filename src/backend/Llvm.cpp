#include "backend/Llvm.h"

#include "backend/math/VectorMath.h"
#include "graph/Diagnostics.h"
#include "support/OutOfMemory.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/Internalize.h"

#include <mutex>
#include <set>

using namespace mlir;

namespace tw {
namespace {

/// Each is initialized when it is first needed.
void initializeTarget(const llvm::Triple &triple) {
  static std::mutex mutex;
  static std::set<llvm::Triple::ArchType> initialized;
  const std::scoped_lock lock(mutex);
  if (!initialized.insert(triple.getArch()).second)
    return;
#define TW_INITIALIZE(NAME)                                                                        \
  if (triple.is##NAME()) {                                                                         \
    LLVMInitialize##NAME##TargetInfo();                                                            \
    LLVMInitialize##NAME##Target();                                                                \
    LLVMInitialize##NAME##TargetMC();                                                              \
    LLVMInitialize##NAME##AsmPrinter();                                                            \
  }
  TW_INITIALIZE(X86)
  TW_INITIALIZE(AArch64)
  TW_INITIALIZE(NVPTX)
  TW_INITIALIZE(AMDGPU)
  TW_INITIALIZE(SPIRV)
#undef TW_INITIALIZE
  if (triple.isAMDGPU()) // for inline assembly
    LLVMInitializeAMDGPUAsmParser();
}

/// Shares llvmOptionsMutex, and lets go of it even if `survive` abandons the stack.
class SharedOptions {
  using Lock = std::shared_lock<std::shared_mutex>;
  std::unique_ptr<Lock> lock = std::make_unique<Lock>(llvmOptionsMutex());
  llvm::CrashRecoveryContextCleanupRegistrar<Lock> onCrash{lock.get()};
};

/// A step of its own, since without rollback it crashes on a loop that yields its own argument.
LogicalResult convertToBranches(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns));
}

LogicalResult convertToLlvmDialect(ModuleOp module) {
  MLIRContext *context = module.getContext();
  const LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);

  LLVMConversionTarget target(*context);
  target.addIllegalDialect<arith::ArithDialect, cf::ControlFlowDialect, math::MathDialect,
                           scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
  if (failed(applyPartialConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace

void loadLlvmDialects(MLIRContext *context) {
  context->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect,
                       math::MathDialect, scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
}

Result<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(std::string_view triple, std::string_view chip, std::string_view features) {
  TW_CHECK(checkRoomToCompile());
  std::string cause;
  const llvm::Triple parsed{llvm::StringRef(triple)};
  initializeTarget(parsed);
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(parsed, cause);
  if (target == nullptr)
    return fail(ErrorKind::Internal, "LLVM cannot compile for {}: {}", triple, cause);
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(parsed, chip, features, {}, llvm::Reloc::PIC_));
}

Result<std::unique_ptr<llvm::Module>>
translateToLlvm(ModuleOp module, const llvm::TargetMachine &machine, llvm::LLVMContext &context) {
  TW_CHECK(expandFloat8Casts(module));
  std::unique_ptr<llvm::Module> translated;
  TW_CHECK(captureDiagnostics(module.getContext(), ErrorKind::Internal, [&] {
    if (succeeded(convertToBranches(module)) && succeeded(convertToLlvmDialect(module)))
      translated = translateModuleToLLVMIR(module, context, "tilewright");
    return success(translated != nullptr);
  }));
  translated->setTargetTriple(machine.getTargetTriple());
  translated->setDataLayout(machine.createDataLayout());
  return translated;
}

Status linkLibrary(llvm::Module &module, std::unique_ptr<llvm::Module> library) {
  const std::string name = library->getModuleIdentifier();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  const auto hide = [](llvm::Module &joined, const llvm::StringSet<> &linked) {
    llvm::internalizeModule(joined, [&](const llvm::GlobalValue &symbol) {
      return !linked.contains(symbol.getName());
    });
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, hide))
    return fail(ErrorKind::Input, "cannot link {}", name);
  return {};
}

Status optimize(llvm::Module &module, llvm::TargetMachine &machine, std::string_view pipeline) {
  const SharedOptions sharing;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    return fail(ErrorKind::Internal, "{}", llvm::toString(std::move(error)));
  passes.run(module, modules);
  return {};
}

Result<std::string> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                             llvm::CodeGenFileType type) {
  return emitCode(module, machine, type, std::make_unique<llvm::legacy::PassManager>());
}

Result<std::string> emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                             llvm::CodeGenFileType type,
                             std::unique_ptr<llvm::legacy::PassManager> manager) {
  const SharedOptions sharing;
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  const auto passes = std::move(manager); // which must end before the stream that they write to
  if (machine.addPassesToEmitFile(*passes, stream, nullptr, type))
    return fail(ErrorKind::Internal, "LLVM cannot write this kind of file for {}",
                machine.getTargetTriple().str());
  passes->run(module);
  return std::string(code);
}

std::shared_mutex &llvmOptionsMutex() {
  static std::shared_mutex mutex;
  return mutex;
}

} // namespace tw
