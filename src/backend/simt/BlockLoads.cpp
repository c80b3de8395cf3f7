#include "backend/simt/BlockLoads.h"

#include "backend/simt/Facts.h"
#include "backend/simt/Staging.h"
#include "backend/simt/Workload.h"

using namespace mlir;

namespace tw::simt {
namespace {

constexpr StringLiteral kBlocksAttr = "simt.blocks";
constexpr int64_t kWordBytes = 4;

std::array<Guard, 2> pitchGuards(const SizeExpr &stride, int64_t elementBytes,
                                 const BlockLoads &loads) {
  const auto [least, most] = loads.pitchRange();
  return {Guard{Guard::Kind::AtMost, least / elementBytes, stride},
          Guard{Guard::Kind::AtMost, stride, most / elementBytes}};
}

bool isConstant(const Guard &guard) { return guard.left.constant() && guard.right.constant(); }

bool allowsBlocks(tile::LoadOp load, std::span<const Guard> known, const BlockLoads &loads) {
  if (!isStageable(load))
    return false;
  const Access access(load);
  const int64_t bytes = bytesOf(access.elementType);
  const std::optional<SizeExpr> stride = sizeOf(load.getViewOp().getStrides()[1 - access.fastDim]);
  return stride && access.width * bytes == kWidestAccess &&
         access.edgeWidth * bytes >= kWordBytes &&
         llvm::all_of(pitchGuards(*stride, bytes, loads), [&](const Guard &guard) {
           return isConstant(guard) ? guard.holds({}) : llvm::is_contained(known, guard);
         });
}

} // namespace

std::vector<Guard> guardsForBlocks(const kernel::Kernel &kernel, const Vendor &vendor,
                                   bool allowTf32) {
  std::vector<Guard> guards;
  auto require = [&](kernel::ReadOp read, int one, int other) {
    const ArrayRef<SizeExpr> at = read.getAt().getSizes();
    if (!read.isPlain() || (at[one] != 1 && at[other] != 1))
      return;
    for (const Guard &guard :
         pitchGuards(at[at[one] == 1 ? other : one], bytesOf(read.getType()), *vendor.blockLoads()))
      if (!isConstant(guard) && !llvm::is_contained(guards, guard))
        guards.push_back(guard);
  };
  for (const std::optional<kernel::Contraction> &dot :
       {kernel.contraction(), kernel.innerDot(),
        kernel.online() ? kernel.online()->values : std::nullopt}) {
    if (!dot || vendor.matrixInstructions(matrixTypesOf(*dot, allowTf32)).empty())
      continue;
    if (dot->lhs)
      require(dot->lhs, dot->row, dot->depth);
    if (dot->rhs)
      require(dot->rhs, dot->column, dot->depth);
  }
  return guards;
}

void markBlockLoads(const TiledKernel &kernel, const BlockLoads &loads) {
  kernel.function->walk([&](tile::LoadOp load) {
    if (allowsBlocks(load, kernel.guards, loads))
      load->setAttr(kBlocksAttr, UnitAttr::get(load.getContext()));
  });
}

std::optional<BlockOperand> BlockOperand::plan(const Thread &thread, const Values &values,
                                               Value tile, std::array<int64_t, 2> dims,
                                               const Layout &fragment, const Digits &packed) {
  if (!tile.getDefiningOp()->hasAttr(kBlocksAttr))
    return std::nullopt;
  BlockOperand operand(thread, values, tile);
  operand.memoryDims[dims[operand.access.fastDim]] = kAcross;
  const Layout whole = operand.inMemory(fragment);
  const Digits inWord = operand.inMemory({packed}).registers;

  // Some chips check bounds for whole words, so a packed load must not end within one.
  const int down = 1 - operand.access.fastDim;
  const int64_t rowBytes = tile::knownDivisor(operand.access.view.getSizes()[down]) % kWordBytes *
                           bytesOf(operand.access.elementType);
  const bool mayPack = !operand.access.masked[down] || rowBytes % kWordBytes == 0;

  std::optional<BlockForm> best;
  for (const BlockForm &form :
       thread.vendor.blockLoads()->forms(bytesOf(operand.access.elementType))) {
    const auto &[registers, lanes] = form.layout;
    if ((mayPack || form.kind != BlockForm::Kind::Packed) &&
        llvm::equal(ArrayRef(whole.threads).take_front(lanes.size()), lanes) &&
        llvm::equal(ArrayRef(registers).take_front(inWord.size()), inWord) &&
        without(registers, whole.registers).empty() &&
        (!best || registers.size() > best->layout.registers.size()))
      best = form;
  }
  if (!best)
    return std::nullopt;
  operand.fragment = {without(whole.registers, inWord), whole.threads};
  operand.form = *best;
  operand.form.layout.registers = without(best->layout.registers, inWord);
  return operand;
}

SmallVector<BlockPlace> BlockOperand::blocksAt(const Layout &corners, const Digits &further) const {
  CodeBuilder &builder = thread.builder;
  const int across = access.fastDim;
  const int64_t bytes = bytesOf(access.elementType);
  const Layout firstRow = Layout{{}, corners.threads}.renamed(std::array<int64_t, 2>{-1, across});
  const Window window(thread, access, values, firstRow);
  auto extentAlong = [&](int dim) {
    const Value whole = thread.i32(access.shape[dim]);
    const Value part = window.extentAlong(dim);
    return part ? builder.createOrFold<arith::MinSIOp>(part, whole) : whole;
  };
  auto inBytes = [&](Value count) {
    return builder.createOrFold<arith::MulIOp>(count, thread.i32(bytes));
  };
  const Value stride = values.piecesOf(tile::ViewOp(access.view).getStrides()[1 - across]).front();
  const BlockPlace first{
      .top = window.places(firstRow).front().address.base,
      .pitch = inBytes(builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(), stride)),
      .row = thread.coordinate(corners, kDown),
      .rows = extentAlong(1 - across),
      .bytesAhead = inBytes(builder.createOrFold<arith::SubIOp>(
          extentAlong(across), thread.coordinate(corners, kAcross)))};

  SmallVector<BlockPlace> blocks(countOf(corners.registers), first);
  for (auto [number, block] : llvm::enumerate(blocks)) {
    const Digits digits = digitsOf(static_cast<int64_t>(number), corners.registers) + further;
    auto along = [&](int dim) { return coordinateOf(countOf(digits) - 1, digits, dim); };
    const int64_t skipped = along(kAcross) * bytes;
    block.top = builder.createOrFold<arith::AddIOp>(block.top, thread.i64(skipped));
    block.bytesAhead = builder.createOrFold<arith::SubIOp>(block.bytesAhead, thread.i32(skipped));
    block.row = builder.createOrFold<arith::AddIOp>(block.row, thread.i32(along(kDown)));
  }
  return blocks;
}

Words BlockOperand::read(const Digits &further) const {
  Layout corners{without(fragment.registers, form.layout.registers), fragment.threads};
  std::fill_n(corners.threads.begin(), thread.block.laneBits(), Digit{});
  Words words;
  for (const BlockPlace &block : blocksAt(corners, inMemory({further}).registers))
    words.append(
        thread.vendor.blockLoads()->load(thread.builder, form, bytesOf(access.elementType), block));
  return rearrange(words, form.layout.registers + corners.registers, fragment.registers);
}

void BlockOperand::prefetch() const {
  const int64_t height = access.shape[1 - access.fastDim];
  const Digits across =
      digitsBetween(kAcross, BlockLoads::kMostBytesAcross / bytesOf(access.elementType),
                    access.shape[access.fastDim]);
  const int64_t rows = std::clamp<int64_t>(height * countOf(across) / thread.block.warps, 1,
                                           std::min(height, BlockLoads::kMostRows));
  const Digits all = across + digitsBetween(kDown, rows, height);
  Layout corners{.threads = Digits(thread.block.laneBits()) + all};
  corners.threads.resize(thread.block.threadBits());
  corners.registers = without(all, corners.threads);
  for (const BlockPlace &block : blocksAt(corners, {}))
    thread.vendor.blockLoads()->prefetch(thread.builder, rows, block);
}

} // namespace tw::simt
