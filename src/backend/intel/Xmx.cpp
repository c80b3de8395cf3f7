#include "backend/intel/Xmx.h"

#include "backend/handwritten/Lowering.h"
#include "backend/simt/PlainVendor.h"

#include "mlir/Conversion/XeVMToLLVM/XeVMToLLVM.h"
#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::intel {
namespace {

constexpr int64_t kLanes = 16;
constexpr int64_t kRows = 8;
constexpr int64_t kDepthBytes = 32;

/// How `rows` of `width` elements are dealt out: `perLane` neighbours to each lane in turn.
Layout dealtOut(int down, int64_t rows, int across, int64_t width, int64_t perLane) {
  const int64_t rowsAtOnce = kLanes * perLane / width;
  return {digitsBetween(across, 1, perLane) + digitsBetween(down, rowsAtOnce, rows),
          digitsBetween(across, perLane, width) + digitsBetween(down, 1, rowsAtOnce)};
}

/// Its name is those of XeVM's types for the two operands.
MatrixInstruction dpas(std::string_view lhs, std::string_view rhs, int64_t bytes) {
  const int64_t depth = kDepthBytes / bytes;
  const Digits columns = digitsBetween(kColumn, 1, kLanes);
  return {.name = fmt::format("{}.{}", lhs, rhs),
          .shape = {kRows, kLanes, depth},
          .lhs = dealtOut(kRow, kRows, kDepth, depth, ceilDiv(2, bytes)),
          .rhs = {digitsBetween(kDepth, 1, depth), columns},
          .accumulator = {digitsBetween(kRow, 1, kRows), columns},
          .takesTf32 = bytes == 4};
}

/// In the registers, halves of words lie apart from each other. So a word is made and taken apart
/// by itself, where LLVM cancels the two, and never with a cast of the whole vector, which the
/// driver would carry out.
Words wordsOf(CodeBuilder &builder, Value vector) {
  Pieces parts = splitIntoPieces(builder, vector);
  if (parts.front().getType().isInteger(32))
    return parts;
  Words words;
  for (ArrayRef<Value> rest = parts; !rest.empty(); rest = rest.drop_front(2))
    words.push_back(LLVM::BitcastOp::create(builder, builder.getI32Type(),
                                            joinPieces(builder, rest.take_front(2))));
  return words;
}

Value vectorOf(CodeBuilder &builder, const Words &words, Type part) {
  const Type asParts = part.isInteger(16) ? VectorType::get(2, part) : part;
  Pieces parts;
  for (const Value word : words)
    parts.append(splitIntoPieces(builder, builder.createOrFold<LLVM::BitcastOp>(asParts, word)));
  return joinPieces(builder, parts);
}

/// The matrix that the hardware is told of. It must start at a multiple of 64 bytes, and be at
/// least that wide. So it starts a little before the block, and ends with it or at the true edge.
struct Surface {
  static constexpr int64_t kAlignment = 64;
  static constexpr int64_t kWidest = 2 * kAlignment;

  Surface(CodeBuilder &builder, const BlockPlace &block, int64_t unitBytes) {
    auto i32 = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); };
    const Value inBounds = builder.createOrFold<arith::MinSIOp>(
        builder.createOrFold<arith::MaxSIOp>(block.bytesAhead, i32(0)),
        i32(BlockLoads::kMostBytesAcross));
    Value lead = arith::AndIOp::create(
        builder, arith::TruncIOp::create(builder, builder.getI32Type(), block.top),
        i32(kAlignment - 1));
    const Value isNarrow =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                              arith::AddIOp::create(builder, lead, inBounds), i32(kAlignment));
    lead = arith::AddIOp::create(
        builder, lead, arith::SelectOp::create(builder, isNarrow, i32(kAlignment), i32(0)));
    const Value address = arith::SubIOp::create(
        builder, block.top, arith::ExtUIOp::create(builder, builder.getI64Type(), lead));
    const Type global = LLVM::LLVMPointerType::get(builder.getContext(), kGlobalSpace);
    start = LLVM::IntToPtrOp::create(builder, global, address);
    width = arith::AddIOp::create(builder, lead, inBounds);
    column = builder.createOrFold<arith::ShRUIOp>(lead, i32(llvm::Log2_64(unitBytes)));
  }

  Value start;
  Value width;
  Value column; // the block's, in units
};

class BlockLoads2d final : public BlockLoads {
public:
  std::array<int64_t, 2> pitchRange() const override { return {Surface::kWidest, 1 << 24}; }

  /// Those of cl_intel_subgroup_2d_block_io that give DPAS its operands, in one vector of SPIR-V.
  std::vector<BlockForm> forms(int64_t bytes) const override {
    using enum BlockForm::Kind;
    const int64_t depth = kDepthBytes / bytes;
    std::vector<BlockForm> all{
        {Transposed, {kLanes, depth}, dealtOut(kAcross, depth, kDown, kLanes, 1)}};
    for (int64_t rows = 2; rows <= (bytes == 4 ? 32 : 16); rows *= 2)
      all.push_back(
          {Plain, {rows, depth}, dealtOut(kDown, rows, kAcross, depth, ceilDiv(2, bytes))});
    const Layout columns = dealtOut(kDown, depth, kAcross, kLanes, 1);
    all.push_back({bytes == 4 ? Plain : Packed, {depth, kLanes}, columns});
    if (bytes < 4)
      all.push_back({Packed,
                     {depth, 2 * kLanes},
                     {columns.registers + Digits{{kAcross, kLanes}}, columns.threads}});
    return all;
  }

  Words load(CodeBuilder &builder, const BlockForm &form, int64_t bytes,
             const BlockPlace &block) const override {
    using enum BlockForm::Kind;
    const auto [rows, across] = form.shape;
    const int64_t unitBytes = form.kind == Transposed ? 4 : bytes;
    const int64_t count = form.kind == Packed ? across / kLanes : 1; // of blocks, side by side
    const Type part = builder.getIntegerType(form.kind == Plain && bytes < 4 ? 16 : 32);
    const Surface surface(builder, block, unitBytes);
    const Value loaded = xevm::BlockLoad2dOp::create(
        builder, VectorType::get(rows * across * bytes / kLanes / simt::bytesOf(part), part),
        surface.start, surface.width, block.rows, block.pitch, surface.column, block.row,
        8 * unitBytes, across * bytes / unitBytes / count, rows, count, form.kind == Transposed,
        form.kind == Packed, nullptr);
    return wordsOf(builder, loaded);
  }

  void prefetch(CodeBuilder &builder, int64_t rows, const BlockPlace &block) const override {
    const Surface surface(builder, block, 2);
    xevm::BlockPrefetch2dOp::create(builder, surface.start, surface.width, block.rows, block.pitch,
                                    surface.column, block.row, /*elem_size_in_bits=*/16, kLanes,
                                    rows, /*v_blocks=*/2, nullptr);
  }
};

/// Upstream names integer DPAS as no driver does: with s8 for i8, and with signed parameters for
/// unsigned operands. Empty for any other name.
std::string correctedName(StringRef name) {
  static const llvm::Regex pattern("^_Z36intel_sub_group_([su])([48])_([su])([48])"
                                   "(_matrix_mad_k[0-9]+(Dv[0-9]_)?)sDv8_i(.*)$");
  SmallVector<StringRef> parts;
  if (!pattern.match(name, &parts))
    return {};
  const bool isLhsSigned = parts[1] == "s";
  const bool isRhsSigned = parts[3] == "s";
  const StringRef sums = !isRhsSigned && parts[7] == "S0_" ? "Dv8_i" : parts[7];
  return fmt::format("_Z36intel_sub_group_{}{}_{}{}{}{}Dv8_{}{}", isLhsSigned ? 'i' : 'u',
                     parts[2].str(), isRhsSigned ? 'i' : 'u', parts[4].str(), parts[5].str(),
                     isLhsSigned ? 's' : 't', isRhsSigned ? 'i' : 'j', sums.str());
}

} // namespace

std::vector<MatrixInstruction> dpasFor(const MatrixTypes &types) {
  const Type type = types.lhs;
  if (type != types.rhs)
    return {};
  if (type.isInteger(8) && types.sums.getIntOrFloatBitWidth() <= 32)
    return {dpas(types.isUnsigned[0] ? "u8" : "s8", types.isUnsigned[1] ? "u8" : "s8", 1)};
  if (!types.sums.isF32())
    return {};
  if (type.isF16())
    return {dpas("f16", "f16", 2)};
  if (type.isBF16())
    return {dpas("bf16", "bf16", 2)};
  if (type.isF32() && types.allowsTf32)
    return {dpas("tf32", "tf32", 4)};
  return {};
}

Pieces emitDpas(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
                const Words &rhs, const Pieces &accumulator) {
  const auto [lhsName, rhsName] = StringRef(instruction.name).split('.');
  const Value sums = joinPieces(builder, accumulator);
  const xevm::ElemType sumType =
      accumulator.front().getType().isF32() ? xevm::ElemType::F32 : xevm::ElemType::S32;
  auto operand = [&](const Words &words, Type part) {
    return vectorOf(builder, words, instruction.takesTf32 ? builder.getF32Type() : part);
  };
  const Value left = operand(lhs, builder.getI16Type());
  const Value right = operand(rhs, builder.getI32Type());
  return splitIntoPieces(
      builder,
      xevm::MMAOp::create(
          builder, sums.getType(), left, right, sums,
          builder.getAttr<xevm::MMAShapeAttr>(kRows, kLanes, instruction.shape[kDepth]),
          builder.getAttr<xevm::MMATypesAttr>(sumType, *xevm::symbolizeElemType(lhsName),
                                              *xevm::symbolizeElemType(rhsName), sumType)));
}

const BlockLoads &blockLoads2d() {
  static const BlockLoads2d loads;
  return loads;
}

void loadXeVM(MLIRContext *context) { context->loadDialect<xevm::XeVMDialect>(); }

LogicalResult lowerXeVM(Operation *module) {
  if (failed(handwritten::runPass(module, createConvertXeVMToLLVMPass())))
    return failure();
  for (LLVM::LLVMFuncOp function : module->getRegion(0).getOps<LLVM::LLVMFuncOp>()) {
    if (function.getName().contains("intel_sub_group_2d_block"))
      function.setConvergent(true);
    const auto name = StringAttr::get(module->getContext(), correctedName(function.getName()));
    if (name.empty())
      continue;
    if (failed(SymbolTable::replaceAllSymbolUses(function, name, module)))
      return failure();
    function.setName(name);
  }
  return success();
}

} // namespace tw::intel
