#include "Intrinsics.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/MCJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

#include <cmath>
#include <deque>
#include <map>
#include <mutex>

using namespace llvm;

namespace tw::amdgpu {
namespace {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr const char *kEntry = "tw$entry";

/// On x86 a bf16 is moved as an f32, and comes back through this call. The result's bits are in the
/// register of a float.
float truncateToBf16(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  const uint32_t rounded = std::isnan(number) ? bits : bits + 0x7fff + (bits >> 16 & 1);
  return std::bit_cast<float>(rounded >> 16);
}

/// Between blocks x86 would carry a bf16 as an f32, and AVX-512 drops subnormals on the way back.
/// Without a freeze, LLVM also takes the sign among its bits for zero.
void keepBitsOfBf16(Function &function) {
  for (Instruction &bits : make_early_inc_range(instructions(function)))
    if (isa<BitCastInst>(bits) && bits.getOperand(0)->getType()->isBFloatTy()) {
      auto *frozen = new FreezeInst(&bits, "", std::next(bits.getIterator()));
      bits.replaceAllUsesWith(frozen);
      frozen->setOperand(0, &bits);
    }
  const auto valuesThat = [&](auto holds) {
    return to_vector(
        make_pointer_range(make_filter_range(instructions(function), [&](Instruction &it) {
          return it.getType()->isBFloatTy() && holds(it);
        })));
  };
  for (Instruction *phi : valuesThat([](Instruction &it) { return isa<PHINode>(it); }))
    DemotePHIToStack(cast<PHINode>(phi));
  for (Instruction *value :
       valuesThat([](Instruction &it) { return it.isUsedOutsideOfBlock(it.getParent()); }))
    DemoteRegToStack(*value);
}

/// One kernel, compiled for the host.
class Translation {
public:
  Status compile(const Module &source, const std::string &name, const std::string &chip) {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    ValueToValueMapTy copies;
    std::unique_ptr<Module> module = CloneModule(source, copies, [&](const GlobalValue *value) {
      const auto *function = dyn_cast<Function>(value);
      return function == nullptr || function->getName() == name || function->hasLocalLinkage();
    });
    EngineBuilder builder;
    builder.setOptLevel(CodeGenOptLevel::None);
    TargetMachine *machine = builder.selectTarget(Triple(sys::getProcessTriple()), "",
                                                  sys::getHostCPUName(), hostFeatures());
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    placeSharedMemory(*module);
    for (Function &function : *module)
      TW_CHECK(adapt(function, chip));
    addEntry(*module->getFunction(name));

    Module &owned = *module;
    for (GlobalVariable &global : owned.globals()) // so that their addresses can be asked for
      global.setLinkage(GlobalValue::ExternalLinkage);
    engine.reset(EngineBuilder(std::move(module)).create(machine));
    engine->addGlobalMapping("__truncsfbf2", reinterpret_cast<uintptr_t>(truncateToBf16));
    // NOLINTBEGIN(performance-no-int-to-ptr): the engine gives addresses as numbers
    kernel.entry = reinterpret_cast<void (*)(void **)>(engine->getFunctionAddress(kEntry));
    for (const GlobalVariable &global : owned.globals())
      kernel.globals.emplace_back(
          reinterpret_cast<std::byte *>(engine->getGlobalValueAddress(global.getName().str())),
          owned.getDataLayout().getTypeAllocSize(global.getValueType()));
    // NOLINTEND(performance-no-int-to-ptr)
    if (engine->hasError())
      return fail(ErrorKind::Unsupported, "{}", engine->getErrorMessage());
    kernel.lanes = chip.starts_with("gfx9") ? 64 : 32;
    return {};
  }

  HostKernel kernel{};

private:
  static SmallVector<std::string> hostFeatures() {
    SmallVector<std::string> features;
    for (const auto &[name, isOn] : sys::getHostCPUFeatures())
      features.push_back((isOn ? "+" : "-") + name.str());
    return features;
  }

  static Constant *addressOf(const void *host, Type *pointer) {
    return ConstantExpr::getIntToPtr(ConstantInt::get(Type::getInt64Ty(pointer->getContext()),
                                                      reinterpret_cast<uintptr_t>(host)),
                                     pointer);
  }

  static void callHost(IRBuilder<> &builder, auto *function, ArrayRef<Value *> operands) {
    SmallVector<Type *> types;
    for (const Value *operand : operands)
      types.push_back(operand->getType());
    builder.CreateCall(FunctionType::get(builder.getVoidTy(), types, false),
                       addressOf(reinterpret_cast<void *>(function), builder.getPtrTy()), operands);
  }

  /// Arrays that have a size come first, and those that take it from the launch after them.
  void placeSharedMemory(Module &module) {
    for (const bool isDynamic : {false, true})
      for (GlobalVariable &global : make_early_inc_range(module.globals())) {
        const size_t bytes = module.getDataLayout().getTypeAllocSize(global.getValueType());
        if (global.getAddressSpace() != kSharedSpace || (bytes == 0) != isDynamic)
          continue;
        size_t &used = kernel.staticSharedBytes;
        used = alignTo(used, global.getAlign().value_or(Align(16)));
        global.replaceAllUsesWith(addressOf(sharedMemory() + used, global.getType()));
        global.eraseFromParent();
        used += bytes;
      }
  }

  static void guard(Instruction &access) {
    const unsigned space = getLoadStoreAddressSpace(&access);
    if (space != kGlobalSpace && space != kSharedSpace)
      return;
    IRBuilder<> builder(&access);
    callHost(builder, checkAccess,
             {getLoadStorePointerOperand(&access),
              builder.getInt64(access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access))),
              builder.getInt64(getLoadStoreAlignment(&access).value()),
              builder.getInt64((isa<StoreInst>(access) ? kIsStore : 0) |
                               (space == kSharedSpace ? kIsShared : 0))});
  }

  void replace(CallInst &call, Operation operation, Value *slots) {
    IRBuilder<> builder(&call);
    for (const Use &operand : call.args())
      builder.CreateAlignedStore(
          operand,
          builder.CreateConstGEP1_64(builder.getInt8Ty(), slots,
                                     (operand.getOperandNo() + 1) * Slots::kBytes),
          Align(1));
    callHost(
        builder, perform,
        {addressOf(&operations.emplace_back(std::move(operation)), builder.getPtrTy()), slots});
    if (!call.use_empty())
      call.replaceAllUsesWith(builder.CreateAlignedLoad(call.getType(), slots, Align(1)));
    call.eraseFromParent();
  }

  Status adapt(Function &function, const std::string &chip) {
    if (function.isDeclaration())
      return {};
    function.setCallingConv(CallingConv::C);
    function.setAttributes({});
    keepBitsOfBf16(function);
    IRBuilder<> builder(&function.front().front());
    Value *slots = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), sizeof(Slots)));
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      auto *call = dyn_cast<CallInst>(&instruction);
      StringRef name = call != nullptr ? call->getCalledOperand()->getName() : "";
      if (isa<LoadInst, StoreInst>(instruction)) {
        guard(instruction);
      } else if (isa<FenceInst>(instruction)) {
        instruction.eraseFromParent();
      } else if (name.consume_front("llvm.amdgcn.")) {
        std::optional<Operation> operation = operationFor(name, chip);
        if (!operation)
          return fail(ErrorKind::Unsupported, "the emulator lacks llvm.amdgcn.{}", name.str());
        replace(*call, std::move(*operation), slots);
      } else if (call != nullptr) {
        call->setAttributes({});
      }
    }
    return {};
  }

  /// It takes a pointer to each of the kernel's parameters.
  static void addEntry(Function &kernel) {
    IRBuilder<> builder(kernel.getContext());
    Type *pointer = builder.getPtrTy();
    Function *entry = Function::Create(FunctionType::get(builder.getVoidTy(), pointer, false),
                                       Function::ExternalLinkage, kEntry, kernel.getParent());
    builder.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "", entry));
    SmallVector<Value *> operands;
    for (const Argument &parameter : kernel.args()) {
      Value *place = builder.CreateConstGEP1_64(pointer, entry->getArg(0), parameter.getArgNo());
      operands.push_back(
          builder.CreateLoad(parameter.getType(), builder.CreateLoad(pointer, place)));
    }
    builder.CreateCall(&kernel, operands);
    builder.CreateRetVoid();
  }

  std::deque<Operation> operations;
  std::unique_ptr<ExecutionEngine> engine;
};

class EmulatedObject : public CodeObject {
public:
  explicit EmulatedObject(StringRef hsaco) {
    const auto elf = cantFail(object::ObjectFile::createELFObjectFile({hsaco, "hsaco"}));
    chip = elf->tryGetCPUName().value_or("");
    for (const object::SectionRef section : elf->sections())
      if (cantFail(section.getName()) == ".tilewright.ir")
        module = parseAssemblyString(cantFail(section.getContents()).drop_back(), problem, context);
  }

  std::optional<std::string> run(const std::string &kernel, const Launch &launch) override {
    static std::mutex turn;
    const std::scoped_lock lock(turn);
    const Status status = compileAndRun(kernel, launch);
    return status ? std::nullopt : std::optional(status.error().message);
  }

private:
  Status compileAndRun(const std::string &kernel, const Launch &launch) {
    if (!module)
      return fail(ErrorKind::Input, "cannot read the IR: {}", problem.getMessage().str());
    if (!translations.contains(kernel)) {
      auto translation = std::make_unique<Translation>();
      TW_CHECK(translation->compile(*module, kernel, chip));
      translations[kernel] = std::move(translation);
    }
    return runGrid(translations[kernel]->kernel, launch);
  }

  LLVMContext context;
  SMDiagnostic problem;
  std::unique_ptr<Module> module;
  std::string chip;
  std::map<std::string, std::unique_ptr<Translation>> translations;
};

} // namespace

CodeObject *twEmulate(std::string_view hsaco) { return new EmulatedObject(hsaco); }

} // namespace tw::amdgpu
