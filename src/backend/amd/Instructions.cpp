#include "backend/amd/Instructions.h"

#include "backend/amd/MatrixCores.h"
#include "backend/simt/PlainVendor.h"
#include "backend/simt/Thread.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::amd {
namespace {

using enum AmdChip::Architecture;

constexpr unsigned kConstantSpace = 4;
/// What a masked lane loads in place of its element.
constexpr StringLiteral kZeros = "tw$zeros";

Value constant(CodeBuilder &builder, int64_t value, int bits = 32) {
  return arith::ConstantIntOp::create(builder, value, bits);
}

Value callForWord(CodeBuilder &builder, StringRef name, ValueRange operands = {}) {
  return callIntrinsic(builder, builder.getI32Type(), name, operands);
}

void declareZeros(ModuleOp module) {
  if (module.lookupSymbol(kZeros) != nullptr)
    return;
  OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
  LLVM::GlobalOp::create(
      builder, module.getLoc(), LLVM::LLVMArrayType::get(builder.getI8Type(), kWidestAccess),
      /*isConstant=*/true, LLVM::Linkage::Internal, kZeros,
      builder.getStringAttr(std::string(kWidestAccess, '\0')), kWidestAccess, kGlobalSpace);
}

class Amd : public PlainVendor {
public:
  explicit Amd(const AmdChip &chip) : chip(chip) {}

  std::string_view chipName() const override { return chip.name; }
  const GpuLimits &limits() const override { return chip.limits; }

  std::vector<MatrixInstruction> matrixInstructions(const MatrixTypes &types) const override {
    return amd::matrixInstructions(chip, types);
  }

  /// On CDNA 4, 16 lanes can read four rows of 16 halves, four from each lane's address. Each lane
  /// gets one column.
  std::optional<SharedAccess> matrixAccess(const Layout &layout,
                                           const SharedLayout &shared) const override {
    const ArrayRef lanes(layout.threads);
    if (chip.architecture != Cdna4 || shared.elementBytes != 2 ||
        ArrayRef(shared.order).take_front(2) != lanes.take_front(2))
      return std::nullopt;
    const Digits rows = ArrayRef(layout.registers).take_front(2);
    return SharedAccess{.kind = SharedAccess::Kind::TransposedMatrices,
                        .moved = rows,
                        .addresses = {without(layout.registers, rows),
                                      lanes.slice(2, 2).vec() + rows + lanes.drop_front(4).vec()},
                        .bytes = 8};
  }

  LaneGroup lanesOfWidestRead() const override {
    if (chip.architecture == Cdna4)
      return {1, 2, 12, 20};
    return chip.architecture < Cdna4 ? LaneGroup{1, 2, 20} : kEightNeighbours;
  }

  /// A lane of RDNA has 256 registers, and its fragments are two or four times those of CDNA.
  int64_t registersForSums() const override { return chip.architecture > Cdna4 ? 88 : 128; }

  /// LLVM fits the registers to the block's size, and spills nothing to make room for more.
  void markKernel(LLVM::LLVMFuncOp function, ThreadBlock block, bool) const override {
    OpBuilder builder(function);
    function.setCConv(LLVM::CConv::AMDGPU_KERNEL);
    function.setPassthroughAttr(
        builder.getArrayAttr({builder.getStrArrayAttr({"amdgpu-flat-work-group-size",
                                                       fmt::format("{0},{0}", block.threads())}),
                              builder.getStrArrayAttr({"uniform-work-group-size", "true"})}));
    declareZeros(function->getParentOfType<ModuleOp>());
  }

  Value threadId(CodeBuilder &builder) const override {
    return callForWord(builder, "llvm.amdgcn.workitem.id.x");
  }
  Value blockId(CodeBuilder &builder) const override {
    return callForWord(builder, "llvm.amdgcn.workgroup.id.x");
  }
  /// It is the first of the arguments that the runtime adds.
  Value blockCount(CodeBuilder &builder) const override {
    const Value hidden =
        callIntrinsic(builder, builder.getType<LLVM::LLVMPointerType>(kConstantSpace),
                      "llvm.amdgcn.implicitarg.ptr");
    return LLVM::LoadOp::create(builder, builder.getI32Type(), hidden, /*alignment=*/4);
  }

  /// A masked lane loads from elsewhere. A branch would keep LLVM from overlapping the loads.
  Words load(CodeBuilder &builder, const Load &load) const override {
    if (load.from.isShared() || !unlessTrue(load.predicate))
      return PlainVendor::load(builder, load);
    const Value wanted = pointerTo(builder, load.from);
    const Value zeros = LLVM::AddressOfOp::create(builder, wanted.getType(), kZeros);
    const Value pointer = LLVM::SelectOp::create(builder, load.predicate, wanted, zeros);
    const Type type = load.words == 1 ? load.wordType : VectorType::get(load.words, load.wordType);
    const int64_t bytes = load.words * simt::bytesOf(load.wordType);
    Words words =
        splitIntoPieces(builder, LLVM::LoadOp::create(builder, type, pointer, bytes,
                                                      /*isVolatile=*/false, /*isNonTemporal=*/false,
                                                      load.isReadOnly));
    if (!matchPattern(load.otherwise, m_Zero()))
      for (Value &word : words)
        word = arith::SelectOp::create(builder, load.predicate, word, load.otherwise);
    return words;
  }

  Words loadMatrices(CodeBuilder &builder, Address from, SharedAccess::Kind,
                     int64_t words) const override {
    const Value halves = callIntrinsic(builder, VectorType::get(2 * words, builder.getI16Type()),
                                       "llvm.amdgcn.ds.read.tr16.b64", pointerTo(builder, from));
    return splitIntoPieces(
        builder,
        LLVM::BitcastOp::create(builder, VectorType::get(words, builder.getI32Type()), halves));
  }

  Pieces multiply(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
                  const Words &rhs, const Pieces &accumulator) const override {
    return amd::multiply(builder, chip, instruction, lhs, rhs, accumulator);
  }

  Value approximateExp2(CodeBuilder &builder, Value exponent) const override {
    return callIntrinsic(builder, exponent.getType(), "llvm.amdgcn.exp2", exponent);
  }

  /// DPP is part of the instruction that takes the word. The others go through the LDS unit.
  Value shuffleXor(CodeBuilder &builder, Value word, int laneBits) const override {
    auto dpp = [&](int control) {
      const Value all = constant(builder, 0xf); // rows, and banks
      return callForWord(builder, "llvm.amdgcn.update.dpp",
                         {LLVM::PoisonOp::create(builder, word.getType()), word,
                          constant(builder, control), all, all, constant(builder, -1, 1)});
    };
    constexpr int kQuadIdentity = 0b11'10'01'00;
    constexpr int kRotateRowRight = 0x120;
    if (laneBits < 4)
      return dpp(kQuadIdentity ^ (laneBits * 0b01'01'01'01));
    if (laneBits == 8)
      return dpp(kRotateRowRight + 8);
    if (laneBits < 32) // Five bits each to AND, to OR and to XOR the lane's number with.
      return callForWord(builder, "llvm.amdgcn.ds.swizzle",
                         {word, constant(builder, 0x1f | laneBits << 10)});
    const Value lane = arith::AndIOp::create(
        builder, arith::XOrIOp::create(builder, threadId(builder), constant(builder, laneBits)),
        constant(builder, chip.limits.lanesPerSubgroup - 1));
    return callForWord(builder, "llvm.amdgcn.ds.bpermute",
                       {arith::MulIOp::create(builder, lane, constant(builder, 4)), word});
  }

  /// The instruction itself orders no memory.
  void barrier(CodeBuilder &builder) const override {
    LLVM::FenceOp::create(builder, LLVM::AtomicOrdering::release, "workgroup");
    callIntrinsic(builder, {}, "llvm.amdgcn.s.barrier");
    LLVM::FenceOp::create(builder, LLVM::AtomicOrdering::acquire, "workgroup");
  }

private:
  const AmdChip &chip;
};

} // namespace

std::unique_ptr<Vendor> createVendor(const AmdChip &chip) { return std::make_unique<Amd>(chip); }

} // namespace tw::amd
