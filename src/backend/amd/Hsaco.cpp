#include "backend/amd/Hsaco.h"

#include "backend/Llvm.h"
#include "backend/cpu/Linker.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/SourceMgr.h"

namespace tw::amd {
namespace {

constexpr unsigned kPrivateSpace = 5;

/// HSA's dispatch packet has the block's size as three i16 from byte 4, and the grid's, in threads,
/// as three i32 from byte 12.
constexpr llvm::StringLiteral kLaunchSizes = R"(
define i64 @__ockl_get_local_size(i32 %dim) alwaysinline {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %place = getelementptr i16, ptr addrspace(4) %sizes, i32 %dim
  %size = load i16, ptr addrspace(4) %place, align 2, !invariant.load !{}
  %wide = zext i16 %size to i64
  ret i64 %wide
}
define i64 @__ockl_get_num_groups(i32 %dim) alwaysinline {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 12
  %place = getelementptr i32, ptr addrspace(4) %sizes, i32 %dim
  %threads = load i32, ptr addrspace(4) %place, align 4, !invariant.load !{}
  %block = call i64 @__ockl_get_local_size(i32 %dim)
  %narrow = trunc i64 %block to i32
  %last = sub i32 %threads, 1
  %before = udiv i32 %last, %narrow
  %groups = add i32 %before, 1
  %wide = zext i32 %groups to i64
  ret i64 %wide
}
)";

void moveStackToPrivateSpace(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *generic = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (generic == nullptr || generic->getAddressSpace() == kPrivateSpace)
      continue;
    llvm::IRBuilder<> builder(generic);
    llvm::AllocaInst *moved =
        builder.CreateAlloca(generic->getAllocatedType(), kPrivateSpace, generic->getArraySize());
    moved->setAlignment(generic->getAlign());
    generic->replaceAllUsesWith(builder.CreateAddrSpaceCast(moved, generic->getType()));
    generic->eraseFromParent();
  }
}

void embedIr(llvm::Module &module) {
  llvm::Constant *text =
      llvm::ConstantDataArray::getString(module.getContext(), llvm::to_string(module));
  auto *global = module.getOrInsertGlobal("tw$ir", text->getType());
  global->setInitializer(text);
  global->setConstant(true);
  global->setSection(".tilewright.ir");
}

} // namespace

Result<std::unique_ptr<llvm::TargetMachine>>
createMachine(const AmdChip &chip, std::string_view features, std::string_view triple) {
  TW_TRY(auto plain, createTargetMachine(triple, chip.name, ""));
  if (features.empty())
    return plain;
  const auto known = plain->getMCSubtargetInfo()->getAllProcessorFeatures();
  for (const llvm::StringRef feature : llvm::split(features, ',')) {
    const auto names = [&](const llvm::SubtargetFeatureKV &it) {
      return feature.substr(1) == it.Key;
    };
    if (feature.find_first_of("+-") != 0 || llvm::none_of(known, names))
      return fail(ErrorKind::Input, "LLVM knows no feature '{}' of AMD's GPUs", feature.str())
          .note("features are written as +xnack,-sramecc");
  }
  return createTargetMachine(triple, chip.name, features);
}

Status completeModule(llvm::Module &module, int codeObjectVersion) {
  module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", codeObjectVersion);
  for (llvm::Function &function : module)
    moveStackToPrivateSpace(function);
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> sizes =
      llvm::parseAssemblyString(kLaunchSizes, problem, module.getContext());
  if (!sizes)
    return fail(ErrorKind::Internal, "{}", problem.getMessage().str());
  return linkLibrary(module, std::move(sizes));
}

bool embedsIr() { return std::getenv("TILEWRIGHT_ROCM_EMBED_IR") != nullptr; }

Result<std::string> emitHsaco(llvm::Module &module, llvm::TargetMachine &machine,
                              std::span<const std::string> linkerOptions) {
  if (embedsIr())
    embedIr(module);
  TW_TRY(const std::string object, emitCode(module, machine, llvm::CodeGenFileType::ObjectFile));
  return cpu::linkSharedObject(object, linkerOptions);
}

} // namespace tw::amd
