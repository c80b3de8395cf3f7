// wgmma: four warps multiply 64 rows, 16 each. The sums are there at once, but the registers are
// lent, and the operands in shared memory are read in the name of an Actor. So all stay in use
// until the warp has waited for them.
#include "sim/exec/RegisterPool.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/LentRegisters.h"
#include "sim/isa/Matrix.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/SharedMatrix.h"

#include <charconv>

namespace tw::sim {
namespace {

using enum Type;

constexpr int kRowsPerWarp = 16;

struct SharedFactor {
  bool read(Warp &warp, int first, int count, FactorValues to) const {
    const Row<uint64_t> &bits = warp.registers.row<uint64_t>(descriptor);
    if (std::ranges::count(bits, bits[0]) != kLanes) {
      warp.block.fault(warp, 0, "invalid matrix descriptor",
                       {"the lanes of the warp do not agree on it"});
      return false;
    }
    const auto matrix = SharedMatrix::decode(warp, 0, SharedMatrix::Version::Warpgroup, bits[0],
                                             type, isDepthMajor);
    WarpAccess access(warp, Space::Shared, AccessKind::Read, warp.multiplier->actor);
    return matrix && matrix->read(access, 0, first, count, to);
  }

  Slot descriptor = 0;
  Type type = F16;
  bool isDepthMajor = true;
};

struct WarpgroupProduct {
  void operator()(Warp &warp) const {
    if (!warp.multiplier)
      return warp.block.fault(warp, 0, "missing wgmma.fence",
                              {"a warp needs one before its first wgmma.mma_async"});
    if (aInRegisters)
      lendRegisters(warp, aInRegisters->registers(), false);
    lendRegisters(warp, d.registers(), true);
    if (warp.block.isStopped())
      return;
    const int depth = kDepthBytes / bytesOf(b.type);
    Matrix<double> left;
    std::array<double, kDepthBytes * kMaxProductColumns> right;
    Matrix<double> sums;
    if (aInRegisters)
      aInRegisters->readValues(warp.registers, left);
    else if (!a.read(warp, warp.index % kWarpsPerGroup * kRowsPerWarp, kRowsPerWarp,
                     {left.data(), depth, 1}))
      return;
    if (!b.read(warp, 0, d.columns, {right.data(), 1, d.columns}))
      return;
    for (double &value : std::span(left).first(negates ? kRowsPerWarp * depth : 0))
      value = -value;
    if (warp.registers.row<bool>(accumulates)[0])
      d.readValues(warp.registers, sums);
    else
      std::fill_n(sums.begin(), d.size(), 0);
    finishProduct(warp.registers, d, left.data(), right.data(), depth, sums, saturates);
  }

  Fragment d;
  std::optional<Fragment> aInRegisters;
  SharedFactor a;
  SharedFactor b;
  Slot accumulates = 0;
  bool negates = false;
  bool saturates = false;
};

/// Takes `.m64nNkK`, and gives N.
int takeColumns(Decoder &d, int depth) {
  constexpr std::string_view kPrefix = ".m64n";
  const std::string_view text = d.statement.opcode.text;
  int columns = 0;
  if (const size_t found = text.find(kPrefix); found != std::string_view::npos)
    std::from_chars(text.data() + found + kPrefix.size(), text.data() + text.size(), columns);
  if (columns >= 8 && columns <= kMaxProductColumns && columns % 8 == 0 &&
      d.take(fmt::format("m64n{}k{}", columns, depth)))
    return columns;
  d.reject("needs a shape from .m64n8k{0} to .m64n256k{0}", depth);
  return 8;
}

void decodeProduct(Decoder &d) {
  d.builder.function.hasAsyncActors = true;
  const size_t earlierMentions = d.builder.mentions.size();
  const Type sumType = d.type({F32, F16, S32});
  const Type aType = d.type({F16, BF16, TF32, E4M3, E5M2, S8, U8});
  const Type bType = d.type({F16, BF16, TF32, E4M3, E5M2, S8, U8});
  if (!checkProductTypes(d, aType, bType, sumType))
    return;
  const int depth = kDepthBytes / bytesOf(aType);
  const MatrixShape shape{kRowsPerWarp, takeColumns(d, depth), depth};
  WarpgroupProduct product{
      .d = Fragment::forMma(shape, MatrixRole::Accumulator, sumType).bindResults(d, 0),
      .b = {d.source(2, B64), bType},
      .accumulates = d.source(3, Pred),
      .saturates = sumType == S32 && d.take("satfinite")};
  if (d.operand(1).kind == Operand::Kind::List)
    product.aInRegisters = Fragment::forMma(shape, MatrixRole::A, aType).bindSources(d, 1);
  else
    product.a = {d.source(1, B64), aType};
  if (isFloat(aType))
    product.negates = d.literal(4) != d.literal(5);
  if (bitsOf(aType) == 16) {
    product.a.isDepthMajor = product.aInRegisters || d.literal(6) == 0;
    product.b.isDepthMajor = d.literal(product.aInRegisters ? 6 : 7) == 0;
  }
  FunctionBuilder &builder = d.builder;
  std::ranges::copy(product.d.registers(), std::back_inserter(builder.lentRegisters));
  if (product.aInRegisters)
    std::ranges::copy(product.aInRegisters->registers(), std::back_inserter(builder.lentRegisters));
  builder.mentions.resize(earlierMentions); // It checks its registers itself.
  emitForWholeWarp(d, std::move(product));
}

void decodeWgmma(Decoder &d) {
  enum Kind : uint8_t { Multiply, Fence, Commit, Wait };
  const auto kind = Kind(d.requireOneOf({"mma_async", "fence", "commit_group", "wait_group"}));
  if (kind == Multiply)
    return decodeProduct(d);
  emitForWholeWarp(d, [=, newest = kind == Wait ? d.literal(0) : 0](Warp &warp) {
    if (kind == Fence && !warp.multiplier && checkWarpgroup(warp))
      warp.multiplier = {warp.block.races.newActor()};
    if (!warp.multiplier)
      return;
    if (kind == Commit)
      return commitProducts(warp);
    if (kind == Wait)
      return awaitProducts(warp, newest);
    ++warp.multiplier->fences;
    warp.multiplier->groupsAtFence = warp.multiplier->actor.now;
  });
}

void decodeSetmaxnreg(Decoder &d) {
  const bool increases = d.requireOneOf({"inc", "dec"}) == 0;
  d.type({U32});
  const uint64_t count = d.literal(0);
  if (count < 24 || count > 256 || count % 8 != 0)
    d.reject("needs a multiple of 8 from 24 to 256, not {}", count);
  emitForWholeWarp(d, [=](Warp &warp) {
    if (RegisterPool *pool = RegisterPool::of(warp.block); pool && checkWarpgroup(warp))
      pool->resize(warp, int(count), increases);
  });
}

} // namespace

Opcodes warpgroupOpcodes() { return {{"wgmma", decodeWgmma}, {"setmaxnreg", decodeSetmaxnreg}}; }

} // namespace tw::sim
