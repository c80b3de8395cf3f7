#include "backend/nvidia/Instructions.h"

#include "backend/nvidia/Ptx.h"
#include "backend/simt/PlainVendor.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

constexpr int kLaneBits = 5;

Value callIntrinsic(CodeBuilder &builder, StringRef name, ValueRange operands = {}) {
  return simt::callIntrinsic(builder, builder.getI32Type(), name, operands);
}

Value constant(CodeBuilder &builder, int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 32);
}

/// Such as "v4.b32".
std::string accessType(Type wordType, int64_t words) {
  return fmt::format("{}b{}", words > 1 ? fmt::format("v{}.", words) : "",
                     wordType.getIntOrFloatBitWidth());
}

/// The PTX ISA gives the fragments of all m16n8 shapes by a lane's group (its upper three bits) and
/// its place in the group. Each 32-bit register holds `packed` neighbours along the depth.
MatrixInstruction mma(std::string_view types, int64_t depth, int64_t packed) {
  const Digits inWord = digitsBetween(kDepth, 1, packed);
  const Digits inGroup = digitsBetween(kDepth, packed, 4 * packed);
  const Digits furtherDepth = digitsBetween(kDepth, 4 * packed, depth);
  const Digits rowGroups = digitsBetween(kRow, 1, 8);
  return {.name = fmt::format("m16n8k{}.row.col.{}", depth, types),
          .shape = {16, 8, depth},
          .lhs = {inWord + Digits{{kRow, 8}} + furtherDepth, inGroup + rowGroups},
          .rhs = {inWord + furtherDepth, inGroup + digitsBetween(kColumn, 1, 8)},
          .accumulator = {{{kColumn, 1}, {kRow, 8}}, digitsBetween(kColumn, 2, 8) + rowGroups},
          .takesTf32 = packed == 1};
}

/// Starts the name of an instruction on 8-bit floats that is carried out in f16.
constexpr std::string_view kWidened = "widened.";

bool takesFloat8(const MatrixInstruction &instruction) {
  return instruction.shape[kDepth] == 32 && instruction.name.ends_with("f32");
}

Pieces emitMma(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
               const Words &rhs, const Pieces &accumulator) {
  Ptx ptx(builder);
  const std::array operands{ptx.outputs(accumulator[0].getType(), std::ssize(accumulator)),
                            ptx.inputs(lhs), ptx.inputs(rhs), ptx.inputs(accumulator)};
  return ptx.emit(
      fmt::format("mma.sync.aligned.{} {};", instruction.name, fmt::join(operands, ", ")));
}

/// The f16 of the first two 8-bit floats in a word, and of the last two.
Words widenToF16(CodeBuilder &builder, Value word, StringRef type) {
  Ptx ptx(builder);
  ptx.outputs(builder.getI32Type(), 2);
  return ptx.emit(fmt::format("{{ .reg .b16 low, high; mov.b32 {{low, high}}, {1};\n"
                              "\tcvt.rn.f16x2.{0}x2 $0, low;\n\tcvt.rn.f16x2.{0}x2 $1, high; }}",
                              type.str(), ptx.input(word)));
}

/// Each half of the depth is one f16 product. Both operands have their terms in the same order.
Pieces emitWidenedMma(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
                      const Words &rhs, Pieces sums) {
  const auto [start, rhsType] = StringRef(instruction.name).rsplit('.').first.rsplit('.');
  const StringRef lhsType = start.rsplit('.').second;
  for (const int half : {0, 1}) {
    const Words upper = widenToF16(builder, lhs[2 * half], lhsType);
    const Words lower = widenToF16(builder, lhs[2 * half + 1], lhsType);
    sums = emitMma(builder, mma("f32.f16.f16.f32", 16, 2), {upper[0], lower[0], upper[1], lower[1]},
                   widenToF16(builder, rhs[half], rhsType), sums);
  }
  return sums;
}

Digits slice(const Digits &digits, size_t first, size_t end) {
  return ArrayRef(digits).take_front(end).drop_front(std::min(first, digits.size())).vec();
}

class Nvidia : public Vendor {
public:
  explicit Nvidia(const NvidiaChip &chip) : chip(chip) {}

  std::string_view chipName() const override { return chip.name; }
  const GpuLimits &limits() const override { return chip.limits; }

  std::vector<MatrixInstruction> matrixInstructions(const MatrixTypes &types) const override {
    const Type type = types.lhs;
    if (type.isFloat(8) && types.rhs.isFloat(8) && types.sums.isF32() && chip.hasFp8Mma) {
      MatrixInstruction instruction =
          mma(fmt::format("f32.{}.{}.f32", nameOfFactor(type), nameOfFactor(types.rhs)), 32, 4);
      if (!types.allowsTf32) // The instruction's own sums have fewer bits than an f32.
        instruction.name.insert(0, kWidened);
      return {instruction};
    }
    const bool isBytes = type.isInteger(8) && types.sums.getIntOrFloatBitWidth() <= 32;
    if (type != types.rhs || !(isBytes || types.sums.isF32()))
      return {};
    const MatrixInstruction shortF16 = mma("f32.f16.f16.f32", 8, 2);
    if (!chip.hasWideMma)
      return type.isF16() ? std::vector{shortF16} : std::vector<MatrixInstruction>();
    if (type.isF16())
      return {mma("f32.f16.f16.f32", 16, 2), shortF16};
    if (type.isBF16())
      return {mma("f32.bf16.bf16.f32", 16, 2), mma("f32.bf16.bf16.f32", 8, 2)};
    if (type.isF32() && types.allowsTf32)
      return {mma("f32.tf32.tf32.f32", 8, 1)};
    if (!isBytes)
      return {};
    const std::string bytes = fmt::format("s32.{}8.{}8.s32", types.isUnsigned[0] ? 'u' : 's',
                                          types.isUnsigned[1] ? 'u' : 's');
    return {mma(bytes, 32, 4), mma(bytes, 16, 4)};
  }

  /// ldmatrix reads up to four matrices of eight rows of 16 bytes, each row from the address of one
  /// lane. A group of lanes gets the words of a row, or with .trans a column of 16-bit units, of
  /// which each lane has those of two rows.
  std::optional<SharedAccess> matrixAccess(const Layout &layout,
                                           const SharedLayout &shared) const override {
    const size_t packed = std::countr_zero<uint64_t>(4 / shared.elementBytes);
    const Digits inGroup = slice(layout.threads, 0, 2);
    const Digits groups = slice(layout.threads, 2, kLaneBits);
    const Digits row = slice(shared.order, 0, packed + 2);
    Digits inWord = slice(layout.registers, 0, packed);
    Digits lanes = groups;
    const bool isTransposed = row != inWord + inGroup;
    if (isTransposed) {
      const Digits inUnit = without(row, groups);
      if (packed == 0 || inUnit.size() != packed - 1 || row != inUnit + groups ||
          !without(inUnit, layout.registers).empty())
        return std::nullopt;
      inWord = inUnit + Digits{layout.registers.front()};
      lanes = Digits{layout.registers.front()} + inGroup;
    }
    const Digits matrices = slice(without(layout.registers, inWord), 0, 2);
    lanes = lanes + matrices;
    lanes.resize(kLaneBits);
    return SharedAccess{
        .kind =
            isTransposed ? SharedAccess::Kind::TransposedMatrices : SharedAccess::Kind::Matrices,
        .moved = inWord + matrices,
        .addresses = {without(layout.registers, inWord + matrices),
                      lanes + slice(layout.threads, kLaneBits, layout.threads.size())},
        .bytes = kWidestAccess};
  }

  bool canCopyAsync(int64_t bytes) const override { return chip.hasAsyncCopy && bytes >= 4; }

  void markKernel(LLVM::LLVMFuncOp function, ThreadBlock block,
                  bool oneBlockFillsCore) const override {
    OpBuilder builder(function);
    SmallVector<Attribute> attributes{
        builder.getStrArrayAttr({"nvvm.reqntid", std::to_string(block.threads())})};
    if (oneBlockFillsCore)
      attributes.push_back(builder.getStrArrayAttr({"nvvm.minctasm", "1"}));
    function.setCConv(LLVM::CConv::PTX_Kernel);
    function.setPassthroughAttr(builder.getArrayAttr(attributes));
  }

  Value threadId(CodeBuilder &builder) const override {
    return callIntrinsic(builder, "llvm.nvvm.read.ptx.sreg.tid.x");
  }
  Value blockId(CodeBuilder &builder) const override {
    return callIntrinsic(builder, "llvm.nvvm.read.ptx.sreg.ctaid.x");
  }
  Value blockCount(CodeBuilder &builder) const override {
    return callIntrinsic(builder, "llvm.nvvm.read.ptx.sreg.nctaid.x");
  }

  Value sharedBase(CodeBuilder &builder) const override {
    declareSharedMemory(builder);
    return LLVM::PtrToIntOp::create(builder, builder.getI32Type(), addressOfSharedMemory(builder));
  }

  Words load(CodeBuilder &builder, const Load &load) const override {
    Ptx ptx(builder);
    const std::string words = ptx.outputs(load.wordType, load.words);
    const std::string address = ptx.address(load.from);
    const std::string guard = ptx.guard(unlessTrue(load.predicate));
    if (!guard.empty())
      ptx.startOutputsAs(load.otherwise);
    const char *space = load.from.isShared() ? "shared" : load.isReadOnly ? "global.nc" : "global";
    return ptx.emit(fmt::format("{}ld.{}.{} {}, {};", guard, space,
                                accessType(load.wordType, load.words), words, address));
  }

  void store(CodeBuilder &builder, Address to, const Words &words, Value predicate) const override {
    Ptx ptx(builder);
    const std::string guard = ptx.guard(unlessTrue(predicate));
    const std::string address = ptx.address(to);
    ptx.emit(fmt::format("{}st.{}.{} {}, {};", guard, to.isShared() ? "shared" : "global",
                         accessType(words.front().getType(), std::ssize(words)), address,
                         ptx.inputs(words)));
  }

  Words loadMatrices(CodeBuilder &builder, Address from, SharedAccess::Kind kind,
                     int64_t words) const override {
    Ptx ptx(builder);
    const std::string results = ptx.outputs(builder.getI32Type(), words);
    return ptx.emit(fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};", words,
                                kind == SharedAccess::Kind::TransposedMatrices ? ".trans" : "",
                                results, ptx.address(from)));
  }

  void copyAsync(CodeBuilder &builder, Address to, Address from, int64_t bytes,
                 Value predicate) const override {
    Ptx ptx(builder);
    const std::string target = ptx.address(to);
    const std::string source = ptx.address(from);
    std::string bytesRead;
    if (unlessTrue(predicate))
      bytesRead = ", " + ptx.input(arith::SelectOp::create(
                             builder, predicate, constant(builder, bytes), constant(builder, 0)));
    // Only the widest copies can bypass the first-level cache.
    ptx.emit(fmt::format("cp.async.{}.shared.global {}, {}, {}{};",
                         bytes == kWidestAccess ? "cg" : "ca", target, source, bytes, bytesRead));
  }

  void commitCopies(CodeBuilder &builder) const override {
    Ptx(builder).emit("cp.async.commit_group;");
  }
  void awaitCopies(CodeBuilder &builder, int64_t groupsLeft) const override {
    Ptx(builder).emit(fmt::format("cp.async.wait_group {};", groupsLeft));
  }

  Pieces multiply(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
                  const Words &rhs, const Pieces &accumulator) const override {
    if (instruction.name.starts_with(kWidened))
      return emitWidenedMma(builder, instruction, lhs, rhs, accumulator);
    if (!takesFloat8(instruction))
      return emitMma(builder, instruction, lhs, rhs, accumulator);
    // Tensor cores keep only about 14 bits of such a sum, so it is not left to them.
    const Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
    Pieces sums = emitMma(builder, instruction, lhs, rhs, Pieces(accumulator.size(), zero));
    for (auto [sum, earlier] : llvm::zip(sums, accumulator))
      sum = arith::AddFOp::create(builder, earlier, sum);
    return sums;
  }

  Value roundToTf32(CodeBuilder &builder, Value word) const override {
    const Value number = LLVM::BitcastOp::create(builder, builder.getF32Type(), word);
    return callIntrinsic(builder, "llvm.nvvm.f2tf32.rna", number);
  }

  Value approximateExp2(CodeBuilder &builder, Value exponent) const override {
    return simt::callIntrinsic(builder, exponent.getType(), "llvm.nvvm.ex2.approx.ftz", exponent);
  }

  Value shuffleXor(CodeBuilder &builder, Value word, int laneBits) const override {
    const Value allLanes = constant(builder, -1);
    const Value lastLane = constant(builder, (1 << kLaneBits) - 1);
    return callIntrinsic(builder, "llvm.nvvm.shfl.sync.bfly.i32",
                         {allLanes, word, constant(builder, laneBits), lastLane});
  }

  void barrier(CodeBuilder &builder) const override {
    simt::callIntrinsic(builder, {}, "llvm.nvvm.barrier.cta.sync.aligned.all",
                        constant(builder, 0));
  }

private:
  const NvidiaChip &chip;
};

} // namespace

std::string_view nameOfFactor(Type type) {
  if (type.isFloat(8))
    return isa<Float8E5M2Type>(type) ? "e5m2" : "e4m3";
  return type.isF16() ? "f16" : "bf16";
}

std::unique_ptr<Vendor> createVendor(const NvidiaChip &chip) {
  return std::make_unique<Nvidia>(chip);
}

} // namespace tw::nvidia
