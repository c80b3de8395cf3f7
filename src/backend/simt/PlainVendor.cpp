#include "backend/simt/PlainVendor.h"

#include "backend/simt/Thread.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::simt {
namespace {

Value i32(CodeBuilder &builder, int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 32);
}

} // namespace

Value joinPieces(CodeBuilder &builder, ArrayRef<Value> pieces) {
  if (pieces.size() == 1)
    return pieces.front();
  Value joined =
      LLVM::PoisonOp::create(builder, VectorType::get(std::ssize(pieces), pieces[0].getType()));
  for (int64_t at = 0; at < std::ssize(pieces); ++at)
    joined = LLVM::InsertElementOp::create(builder, joined, pieces[at], i32(builder, at));
  return joined;
}

Pieces splitIntoPieces(CodeBuilder &builder, Value joined) {
  const auto type = dyn_cast<VectorType>(joined.getType());
  if (!type)
    return {joined};
  Pieces pieces;
  for (int64_t at = 0; at < type.getNumElements(); ++at)
    pieces.push_back(LLVM::ExtractElementOp::create(builder, joined, i32(builder, at)));
  return pieces;
}

Value unlessTrue(Value predicate) {
  return predicate && matchPattern(predicate, m_One()) ? Value() : predicate;
}

Value callIntrinsic(CodeBuilder &builder, Type result, StringRef name, ValueRange operands) {
  const StringAttr callee = builder.getStringAttr(name);
  if (result)
    return LLVM::CallIntrinsicOp::create(builder, result, callee, operands).getResults();
  LLVM::CallIntrinsicOp::create(builder, callee, operands);
  return {};
}

void declareSharedMemory(CodeBuilder &builder) {
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (module.lookupSymbol(kSharedMemory) != nullptr)
    return;
  OpBuilder outside = OpBuilder::atBlockBegin(module.getBody());
  LLVM::GlobalOp::create(outside, builder.getLoc(),
                         LLVM::LLVMArrayType::get(builder.getI8Type(), 0), /*isConstant=*/false,
                         LLVM::Linkage::External, kSharedMemory, Attribute(), kBankRowBytes,
                         kSharedSpace);
}

Value addressOfSharedMemory(CodeBuilder &builder) {
  return LLVM::AddressOfOp::create(
      builder, LLVM::LLVMPointerType::get(builder.getContext(), kSharedSpace), kSharedMemory);
}

Value PlainVendor::sharedBase(CodeBuilder &builder) const {
  declareSharedMemory(builder);
  return i32(builder, 0);
}

Value PlainVendor::pointerTo(CodeBuilder &builder, Address address) {
  auto advance = [&](Value pointer, Value bytes) -> Value {
    return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer, bytes);
  };
  const Type global = LLVM::LLVMPointerType::get(builder.getContext(), kGlobalSpace);
  const Value base = address.isShared() ? advance(addressOfSharedMemory(builder), address.base)
                                        : LLVM::IntToPtrOp::create(builder, global, address.base);
  if (address.offset == 0)
    return base;
  return advance(base,
                 arith::ConstantIntOp::create(builder, address.base.getType(), address.offset));
}

Words PlainVendor::load(CodeBuilder &builder, const Load &load) const {
  const Type type = load.words == 1 ? load.wordType : VectorType::get(load.words, load.wordType);
  const Value pointer = pointerTo(builder, load.from);
  auto emit = [&]() -> Value {
    return LLVM::LoadOp::create(builder, type, pointer, load.words * bytesOf(load.wordType),
                                /*isVolatile=*/false, /*isNonTemporal=*/false, load.isReadOnly);
  };
  if (!unlessTrue(load.predicate))
    return splitIntoPieces(builder, emit());
  const Value otherwise = joinPieces(builder, Words(load.words, load.otherwise));
  auto branch = scf::IfOp::create(
      builder, load.predicate,
      [&](OpBuilder &, Location) { scf::YieldOp::create(builder, emit()); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(builder, otherwise); });
  return splitIntoPieces(builder, branch.getResult(0));
}

void PlainVendor::store(CodeBuilder &builder, Address to, const Words &words,
                        Value predicate) const {
  const Value pointer = pointerTo(builder, to);
  const Value data = joinPieces(builder, words);
  const OpBuilder::InsertionGuard guard(builder);
  if (unlessTrue(predicate))
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, predicate, /*withElseRegion=*/false).thenBlock());
  LLVM::StoreOp::create(builder, data, pointer, std::ssize(words) * bytesOf(words[0].getType()));
}

Value PlainVendor::roundToTf32(CodeBuilder &builder, Value word) const {
  constexpr int64_t kLastPlace = 1 << 13;
  const Value number = LLVM::BitcastOp::create(builder, builder.getF32Type(), word);
  const Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, number, number);
  const Value raised = arith::AddIOp::create(builder, word, i32(builder, kLastPlace / 2));
  return arith::AndIOp::create(
      builder, arith::SelectOp::create(builder, isNan, i32(builder, INT32_MAX), raised),
      i32(builder, -kLastPlace));
}

} // namespace tw::simt
