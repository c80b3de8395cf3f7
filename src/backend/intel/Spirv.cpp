#include "backend/intel/Spirv.h"

#include "backend/Llvm.h"
#include "backend/intel/CodeGenerator.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

namespace tw::intel {
namespace {

constexpr llvm::StringLiteral kExtensions =
    "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float16_add,"
    "+SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_2d_block_io,+SPV_INTEL_bfloat16_conversion,"
    "+SPV_INTEL_cache_controls,+SPV_INTEL_split_barrier,+SPV_INTEL_subgroups,"
    "+SPV_INTEL_subgroup_matrix_multiply_accumulate";

/// SPIR-V has its variables in the first block, and they have no count.
llvm::Value *hoistVariable(llvm::AllocaInst &old) {
  const auto *count = dyn_cast<llvm::ConstantInt>(old.getArraySize());
  if (count == nullptr || (old.isStaticAlloca() && count->isOne()))
    return nullptr;
  llvm::BasicBlock &entry = old.getFunction()->getEntryBlock();
  llvm::Type *type = old.getAllocatedType();
  llvm::AllocaInst *variable =
      llvm::IRBuilder<>(&entry, entry.begin())
          .CreateAlloca(count->isOne() ? type : llvm::ArrayType::get(type, count->getZExtValue()),
                        old.getAddressSpace());
  const llvm::TypeSize bytes = *variable->getAllocationSize(old.getDataLayout());
  variable->setAlignment(std::max(
      old.getAlign(), llvm::Align(std::bit_floor<uint64_t>(std::clamp<uint64_t>(bytes, 1, 64)))));
  return variable;
}

/// Null if it can stay.
llvm::Value *replacementFor(llvm::Instruction &old) {
  using namespace llvm::PatternMatch;
  if (auto *variable = dyn_cast<llvm::AllocaInst>(&old))
    return hoistVariable(*variable);
  llvm::IRBuilder<> builder(&old);
  llvm::Value *a = nullptr;
  llvm::Value *b = nullptr;
  // These would become fmax and fmin, which pass over a NaN.
  const bool isMaximum = match(&old, m_FMaximum(m_Value(a), m_Value(b)));
  if (isMaximum || match(&old, m_FMinimum(m_Value(a), m_Value(b)))) {
    llvm::Value *isNan = builder.CreateFCmpUNO(a, a);
    llvm::Value *wins = isMaximum ? builder.CreateFCmpOGT(a, b) : builder.CreateFCmpOLT(a, b);
    return builder.CreateSelect(builder.CreateOr(isNan, wins), a, b);
  }
  // A NaN must give 0, and the runtime for CPUs has another answer for unsigned integers.
  if (match(&old, m_Intrinsic<llvm::Intrinsic::fptoui_sat>(m_Value(a)))) {
    llvm::Value *isNumber = builder.CreateFCmpORD(a, a);
    llvm::Value *converted = builder.Insert(old.clone());
    return builder.CreateSelect(isNumber, converted, llvm::Constant::getNullValue(old.getType()));
  }
  // SPIR-V allows contraction for a whole kernel or not at all.
  if (llvm::Value *sum = nullptr;
      match(&old, m_c_FAdd(m_OneUse(m_FMul(m_Value(a), m_Value(b))), m_Value(sum))) &&
      old.hasAllowContract())
    return builder.CreateFMA(a, b, sum);
  return nullptr;
}

/// What `value` negates, in any form that LLVM would make an fneg of. Otherwise null.
llvm::Value *negatedBy(llvm::Value *value) {
  using namespace llvm::PatternMatch;
  llvm::Value *x = nullptr;
  const bool negates = match(value, m_FNeg(m_Value(x))) ||
                       match(value, m_c_FMul(m_Value(x), m_SpecificFP(-1))) ||
                       match(value, m_FDiv(m_Value(x), m_SpecificFP(-1)));
  return negates ? x : nullptr;
}

/// It is the offset of the launch, which never has one.
llvm::Value *opaqueZero(llvm::IRBuilder<> &builder, llvm::Type *type) {
  llvm::FunctionCallee builtin = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      "_Z17get_global_offsetj", builder.getInt64Ty(), builder.getInt32Ty());
  cast<llvm::Function>(builtin.getCallee())->setCallingConv(llvm::CallingConv::SPIR_FUNC);
  llvm::Value *zero =
      builder.CreateTrunc(builder.CreateCall(builtin, builder.getInt32(0)), type->getScalarType());
  const auto *vector = dyn_cast<llvm::VectorType>(type);
  return vector != nullptr ? builder.CreateVectorSplat(vector->getElementCount(), zero) : zero;
}

/// As Clang's `annotate` attribute, which is how Intel's compiler is told of one kernel.
void annotateLargeKernels(llvm::Module &module) {
  llvm::IRBuilder<> builder(module.getContext());
  SmallVector<llvm::Constant *> entries;
  for (llvm::Function &kernel : module)
    if (kernel.hasFnAttribute(kLargeRegistersAttr))
      entries.push_back(llvm::ConstantStruct::getAnon(
          {&kernel, builder.CreateGlobalString("num-thread-per-eu 4", "", 1, &module)}));
  if (entries.empty())
    return;
  auto *type = llvm::ArrayType::get(entries.front()->getType(), entries.size());
  auto *list =
      cast<llvm::GlobalVariable>(module.getOrInsertGlobal("llvm.global.annotations", type));
  list->setInitializer(llvm::ConstantArray::get(type, entries));
  list->setLinkage(llvm::GlobalValue::AppendingLinkage);
  list->setSection("llvm.metadata");
}

/// LLVM writes a scalar zero as OpConstantNull. That is valid, but Debian 12's driver aborts on
/// it.
std::string withPlainZeros(std::string_view binary) {
  enum Opcode : uint16_t { TypeInt = 21, TypeFloat = 22, Constant = 43, ConstantNull = 46 };
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> words(binary.size() / sizeof(uint32_t));
  std::memcpy(words.data(), binary.data(), binary.size());
  DenseMap<uint32_t, uint32_t> wordsOfScalar;
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    const auto opcode = static_cast<uint16_t>(words[at]);
    if (opcode == TypeInt || opcode == TypeFloat)
      wordsOfScalar[words[at + 1]] = words[at + 2] > 32 ? 2 : 1;
    if (const uint32_t zeros = opcode == ConstantNull ? wordsOfScalar.lookup(words[at + 1]) : 0) {
      words[at] = (3 + zeros) << 16 | Constant;
      words.insert(words.begin() + at + 3, zeros, 0);
    }
  }
  return {reinterpret_cast<const char *>(words.data()), words.size() * sizeof(uint32_t)};
}

} // namespace

Result<std::unique_ptr<llvm::TargetMachine>> createMachine(std::string_view triple) {
  // A machine takes its extensions from this option alone, when it is made.
  const std::unique_lock lock(llvmOptionsMutex());
  llvm::cl::Option &extensions = *llvm::cl::getRegisteredOptions().at("spirv-ext");
  extensions.addOccurrence(0, extensions.ArgStr, kExtensions);
  TW_TRY(auto machine, createTargetMachine(triple, "", ""));
  // Its loop passes make integers of odd widths, which it then gets wrong. The driver has its own.
  machine->setOptLevel(llvm::CodeGenOptLevel::None);
  return machine;
}

void carryBFloat16AsIntegers(Operation *root) {
  const Type bits = IntegerType::get(root->getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return bits; });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!number.getType().isBF16())
      return number;
    return IntegerAttr::get(bits, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseFPElementsAttr numbers) -> Attribute {
    return numbers.getElementType().isBF16() ? numbers.bitcast(bits) : DenseElementsAttr(numbers);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

void matchCallingConventions(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::User *user : function.users())
      if (auto *call = dyn_cast<llvm::CallInst>(user);
          call && call->getCalledFunction() == &function)
        call->setCallingConv(function.getCallingConv());
}

void hideNegations(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &old : llvm::make_early_inc_range(llvm::instructions(function)))
      if (llvm::Value *x = negatedBy(&old)) {
        llvm::IRBuilder<> builder(&old);
        const unsigned width = old.getType()->getScalarSizeInBits();
        llvm::Type *bits = old.getType()->getWithNewType(builder.getIntNTy(width));
        llvm::Value *sign =
            builder.CreateOr(opaqueZero(builder, bits), llvm::APInt::getSignMask(width));
        llvm::Value *flipped = builder.CreateXor(builder.CreateBitCast(x, bits), sign);
        old.replaceAllUsesWith(builder.CreateBitCast(flipped, old.getType()));
        old.eraseFromParent();
      }
  matchCallingConventions(module);
}

Result<std::string> emitSpirv(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::CodeGenFileType type) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &old : llvm::make_early_inc_range(llvm::instructions(function)))
      if (llvm::Value *replacement = replacementFor(old)) {
        old.replaceAllUsesWith(replacement);
        old.eraseFromParent();
      }
  annotateLargeKernels(module);
  TW_TRY(std::string code, runCodeGenerator(module, machine, type));
  return type == llvm::CodeGenFileType::ObjectFile ? withPlainZeros(code) : code;
}

bool isBuiltin(llvm::StringRef name) {
  // OpenCL C's are overloaded, so their names are mangled: _Z, a length, and the name itself.
  return (name.starts_with("_Z") && name.size() > 2 && llvm::isDigit(name[2])) ||
         name == "printf" || name.starts_with("__spirv_") || name.starts_with("__builtin_");
}

} // namespace tw::intel
