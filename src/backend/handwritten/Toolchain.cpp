#include "backend/handwritten/Toolchain.h"

#include "backend/Llvm.h"
#include "backend/amd/Toolchain.h"
#include "backend/handwritten/Lowering.h"
#include "backend/intel/Toolchain.h"
#include "backend/nvidia/Toolchain.h"
#include "frontend/Survive.h"
#include "graph/Diagnostics.h"
#include "support/Files.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

/// Keeps LLVM's first error, on which it would otherwise exit.
void keepFirstError(const llvm::DiagnosticInfo *diagnostic, void *first) {
  auto &text = *static_cast<std::string *>(first);
  if (diagnostic->getSeverity() != llvm::DS_Error || !text.empty())
    return;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

Status verifyIr(const llvm::Module &module, std::string_view what) {
  std::string cause;
  if (llvm::raw_string_ostream stream(cause); !llvm::verifyModule(module, &stream))
    return {};
  return fail(ErrorKind::Input, "{} is not valid LLVM IR: {}", what, StringRef(cause).trim().str());
}

Result<std::unique_ptr<llvm::Module>> parseLibrary(const Library &library, llvm::Module &user) {
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> parsed =
      llvm::parseIR({library.contents, library.path}, problem, user.getContext());
  if (!parsed)
    return fail(ErrorKind::Input, "the library is neither LLVM bitcode nor LLVM IR: {}",
                problem.getMessage().str())
        .at({library.path, problem.getLineNo(), problem.getColumnNo() + 1});
  const llvm::Triple &triple = parsed->getTargetTriple();
  if (!triple.empty() && triple.getArch() != user.getTargetTriple().getArch())
    return fail(ErrorKind::Input, "the library {} is for {}, not for {}", library.path,
                triple.str(), user.getTargetTriple().str());
  TW_CHECK(verifyIr(*parsed, library.path));
  parsed->setTargetTriple(user.getTargetTriple());
  parsed->setDataLayout(user.getDataLayout());
  return parsed;
}

/// The libraries are joined first, so that they may call each other in any order.
Status linkLibraries(llvm::Module &module, std::span<const Library> libraries) {
  std::unique_ptr<llvm::Module> all;
  for (const Library &library : libraries) {
    TW_TRY(std::unique_ptr<llvm::Module> next, parseLibrary(library, module));
    if (!all)
      all = std::move(next);
    else if (llvm::Linker::linkModules(*all, std::move(next)))
      return fail(ErrorKind::Input, "cannot link {}", library.path);
  }
  return all ? linkLibrary(module, std::move(all)) : Status();
}

/// Upstream's passes give each func.func a wrapper for C, through which an external one is called.
/// A library defines the name that the user wrote.
void dropCWrappers(gpu::GPUModuleOp original, gpu::GPUModuleOp lowered) {
  for (func::FuncOp function : original.getOps<func::FuncOp>()) {
    Operation *wrapper = lowered.lookupSymbol(("_mlir_ciface_" + function.getName()).str());
    if (wrapper == nullptr || function->hasAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName()))
      continue;
    wrapper->erase();
    if (auto declared = lowered.lookupSymbol<LLVM::LLVMFuncOp>(function.getName());
        function.isExternal()) {
      declared.eraseBody();
      declared.setLinkage(LLVM::Linkage::External);
    }
  }
}

/// Moves the ops of `lowered` up into its builtin module, which is what MLIR translates.
ModuleOp unwrap(gpu::GPUModuleOp lowered, const llvm::TargetMachine &machine) {
  auto outer = cast<ModuleOp>(lowered->getParentOp());
  outer.getBody()->getOperations().splice(outer.end(), lowered.getBody()->getOperations());
  lowered.erase();
  // Accesses that state no alignment take theirs from the layout.
  outer->setAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      StringAttr::get(outer.getContext(), machine.createDataLayout().getStringRepresentation()));
  return outer;
}

} // namespace

Result<BuildOptions> BuildOptions::from(const frontend::TargetSettings &settings) {
  TW_CHECK(settings.validate());
  TW_TRY(const Target target, settings.target());
  BuildOptions options{target, settings};
  for (const std::string &path : settings.libraries) {
    Result<std::string> contents = readFile(path);
    if (!contents)
      return fail(ErrorKind::Input, "cannot link the library {} for {}", path, target.str())
          .note("{}", contents.error().message);
    options.libraries.push_back({path, std::move(*contents)});
  }
  return options;
}

Result<OwningOpRef<ModuleOp>> Toolchain::lower(gpu::GPUModuleOp module) const {
  OwningOpRef<ModuleOp> outer = ModuleOp::create(module.getLoc());
  gpu::GPUModuleOp copy = module.clone();
  copy.removeTargetsAttr();
  outer->push_back(copy);
  Status status = captureDiagnostics(module.getContext(), ErrorKind::Unsupported, [&] {
    LogicalResult result = failure();
    if (!survive([&] { result = lowerToOwnDialect(copy); })) {
      outer.release(); // which may be in no state to be destroyed
      return LogicalResult(emitError(module.getLoc(), "MLIR faults on lowering this module"));
    }
    if (failed(result))
      return result;
    dropCWrappers(module, copy);
    return checkLowered(copy, options.settings);
  });
  if (!status)
    return Failure(status.error()).note("the target is {}", options.target.str());
  return outer;
}

Result<GeneratedCode> Toolchain::build(gpu::GPUModuleOp lowered, CodeForm form) {
  const SourceLocation place = sourceLocationOf(lowered.getLoc());
  const std::string name = lowered.getName().str();
  Result<GeneratedCode> generated;
  if (const Status survived = survive([&] { generated = buildUnguarded(lowered, form); });
      !survived)
    return fail(ErrorKind::Unsupported, "LLVM cannot compile '{}' for {}: {}", name,
                options.target.str(), survived.error().message)
        .at(place);
  if (!generated)
    return Failure(generated.error()).at(place).note("the target is {}", options.target.str());
  return generated;
}

Result<GeneratedCode> Toolchain::buildUnguarded(gpu::GPUModuleOp lowered, CodeForm form) {
  MLIRContext *mlirContext = lowered.getContext();
  loadLlvmDialects(mlirContext);
  TW_TRY(const auto machine, createMachine(lowered));
  machine->setOptLevel(*llvm::CodeGenOpt::getLevel(options.settings.optLevel));
  TW_CHECK(captureDiagnostics(mlirContext, ErrorKind::Unsupported,
                              [&] { return finishLowering(lowered); }));
  const ModuleOp source = unwrap(lowered, *machine);

  std::string firstError;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(keepFirstError, &firstError);
  const auto compile = [&]() -> Result<GeneratedCode> {
    TW_TRY(const auto module, translateToLlvm(source, *machine, context));
    TW_CHECK(linkLibraries(*module, options.libraries));
    TW_CHECK(complete(*module, *machine));
    TW_CHECK(verifyIr(*module, "the module"));
    TW_CHECK(optimize(*module, *machine,
                      fmt::format("default<O{}>,globaldce", options.settings.optLevel)));
    TW_CHECK(checkSymbols(*module, source));
    if (form == CodeForm::LlvmIr)
      return GeneratedCode{.code = printed<const llvm::Module &>(*module)};
    return emit(*module, *machine, form);
  };
  Result<GeneratedCode> generated = compile();
  if (!firstError.empty())
    return fail(ErrorKind::Input, "{}", StringRef(firstError).trim().str());
  return generated;
}

Status Toolchain::checkSymbols(const llvm::Module &module, ModuleOp source) const {
  for (const llvm::GlobalValue &symbol : module.global_values()) {
    if (!symbol.isDeclaration() || symbol.use_empty() || symbol.getName().starts_with("llvm.") ||
        isBuiltIn(symbol))
      continue;
    const auto uses = SymbolTable::getSymbolUses(
        StringAttr::get(source.getContext(), symbol.getName()), &source.getBodyRegion());
    const Location where =
        uses && !uses->empty() ? uses->begin()->getUser()->getLoc() : source.getLoc();
    return fail(ErrorKind::Input, "nothing defines the symbol '{}'", symbol.getName().str())
        .at(sourceLocationOf(where))
        .note("link a library that does, with the target's option l=LIBRARY.bc");
  }
  return {};
}

Result<std::unique_ptr<Toolchain>> createToolchain(const frontend::TargetSettings &settings) {
  TW_TRY(BuildOptions options, BuildOptions::from(settings));
  if (options.target.backend == BackendKind::Rocm)
    return amd::createToolchain(std::move(options));
  if (options.target.backend == BackendKind::Xe)
    return intel::createToolchain(std::move(options));
  return nvidia::createToolchain(std::move(options));
}

void relaxFloats(llvm::Module &module, llvm::FastMathFlags flags) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (isa<llvm::FPMathOperator>(instruction))
        instruction.setFastMathFlags(flags);
}

void flushDenormals(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
}

} // namespace tw::handwritten
