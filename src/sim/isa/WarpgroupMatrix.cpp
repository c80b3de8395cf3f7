// wgmma: four warps multiply 64 rows, 16 each. The sums are there at once, but the operands in
// shared memory are read in the name of an Actor, and so stay in use until the warp has waited for
// them.
//
// A descriptor says where an operand lies. It is made of 16-byte chunks along its contiguous
// dimension. Eight rows of one swizzle's width lie together, and two strides step between those:
//
//                        further along the contiguous dimension     the next eight rows
//   K-major              leading offset (only without a swizzle)    stride offset
//   MN-major, swizzled   leading offset                             stride offset
//   MN-major, plain      stride offset                              leading offset
#include "sim/TensorMap.h"
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/Matrix.h"
#include "sim/isa/Opcodes.h"

#include <charconv>

namespace tw::sim {
namespace {

using enum Type;

constexpr int kWarpsPerGroup = 4;
constexpr int kRowsPerWarp = 16;
constexpr int kMaxColumns = 256;
constexpr int kDepthBytes = 32;
constexpr int kChunkBytes = 16;

struct Descriptor {
  Descriptor(uint64_t bits, bool isDepthMajor)
      : start(field(bits, 0)), across(field(bits, 16)), down(field(bits, 32)),
        swizzle(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)), baseOffset(bits >> 49 & 7) {
    if (!isDepthMajor && swizzle == 0)
      std::swap(across, down);
  }

  /// Of the chunk that lies `along` bytes into the `row`th contiguous line.
  Address addressOf(uint32_t row, uint32_t along) const {
    const uint32_t width = std::max<uint32_t>(swizzle, kChunkBytes);
    return swizzled(
        start + row / 8 * down + row % 8 * width + along / width * across + along % width, swizzle);
  }

  static uint32_t field(uint64_t bits, int first) { return (bits >> first & 0x3FFF) << 4; }

  uint32_t start;
  uint32_t across;
  uint32_t down;
  uint32_t swizzle;
  uint32_t baseOffset;
};

struct SharedFactor {
  /// Element (i, k), for `count` values of i from `first`, goes to i * iStride + k * kStride.
  bool read(Warp &warp, int first, int count, double *values, int iStride, int kStride) const {
    const Row<uint64_t> &bits = warp.registers.row<uint64_t>(descriptor);
    const Descriptor layout(bits[0], isDepthMajor);
    if (std::ranges::count(bits, bits[0]) != kLanes || layout.baseOffset != 0) {
      warp.block.fault(warp, 0, "invalid matrix descriptor",
                       {layout.baseOffset != 0 ? "the simulator does not know base offsets"
                                               : "the lanes of the warp do not agree on it"});
      return false;
    }
    const int size = bytesOf(type);
    const int perChunk = kChunkBytes / size;
    WarpAccess access(warp, Space::Shared, AccessKind::Read, warp.multiplier->actor);
    for (int i = 0; i < count; i += isDepthMajor ? 1 : perChunk)
      for (int k = 0; k < kDepthBytes / size; k += isDepthMajor ? perChunk : 1) {
        const Address address = isDepthMajor ? layout.addressOf(first + i, k * size)
                                             : layout.addressOf(k, (first + i) * size);
        const std::byte *chunk = access.reach(0, address, kChunkBytes);
        if (!chunk)
          return false;
        decodeElements(type, {chunk, kChunkBytes}, &values[i * iStride + k * kStride],
                       isDepthMajor ? kStride : iStride);
      }
    return true;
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
    if (warp.index / kWarpsPerGroup >= std::ssize(warp.block.warps) / kWarpsPerGroup)
      return warp.block.fault(warp, 0, "incomplete warpgroup",
                              {"it needs four warps, of which the first is a multiple of four"});
    const int depth = kDepthBytes / bytesOf(b.type);
    Matrix<double> left;
    std::array<double, kDepthBytes * kMaxColumns> right;
    Matrix<double> sums;
    if (aInRegisters)
      aInRegisters->readValues(warp.registers, left);
    else if (!a.read(warp, warp.index % kWarpsPerGroup * kRowsPerWarp, kRowsPerWarp, left.data(),
                     depth, 1))
      return;
    if (!b.read(warp, 0, d.columns, right.data(), 1, d.columns))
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
  if (columns >= 8 && columns <= kMaxColumns && columns % 8 == 0 &&
      d.take(fmt::format("m64n{}k{}", columns, depth)))
    return columns;
  d.reject("needs a shape from .m64n8k{0} to .m64n256k{0}", depth);
  return 8;
}

void decodeProduct(Decoder &d) {
  d.builder.function.hasAsyncActors = true;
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
  emitForWholeWarp(d, std::move(product));
}

void decodeWgmma(Decoder &d) {
  enum Kind : uint8_t { Multiply, Fence, Commit, Wait };
  const auto kind = Kind(d.requireOneOf({"mma_async", "fence", "commit_group", "wait_group"}));
  if (kind == Multiply)
    return decodeProduct(d);
  emitForWholeWarp(d, [=, newest = kind == Wait ? d.literal(0) : 0](Warp &warp) {
    if (kind == Fence && !warp.multiplier)
      warp.multiplier = {warp.block.races.newActor()};
    Actor *actor = warp.multiplier ? &warp.multiplier->actor : nullptr;
    if (kind == Commit && actor)
      ++actor->now;
    else if (kind == Wait && actor && actor->now > newest)
      warp.clock.learn(kAllLanes, actor->before(actor->now - newest));
  });
}

/// Registers are not scarce here.
void decodeSetmaxnreg(Decoder &d) {
  d.requireOneOf({"inc", "dec"});
  d.type({U32});
  if (const uint64_t count = d.literal(0); count < 24 || count > 256 || count % 8 != 0)
    d.reject("needs a multiple of 8 from 24 to 256, not {}", count);
  emitForWholeWarp(d, [](Warp &) {});
}

} // namespace

Opcodes warpgroupOpcodes() { return {{"wgmma", decodeWgmma}, {"setmaxnreg", decodeSetmaxnreg}}; }

} // namespace tw::sim
