// tcgen05.mma: one thread has its block, or a pair of blocks, multiply into tensor memory. Each of
// a pair holds half the rows of A and of the sums, and half the columns of B.
//
// The sums lie in bands of 16 rows:
//
//   128 rows in a block    row r in lane r
//   64 rows, one block     each 16 rows in a quarter of the lanes, from the lane of the address on
//   64 rows in each of two the left half of the columns in lanes 0 to 63, the right half below it
#include "sim/exec/Cluster.h"
#include "sim/exec/TensorMemory.h"
#include "sim/isa/Matrix.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/SharedMatrix.h"

#include <cmath>

namespace tw::sim {
namespace {

using enum Type;
using Use = TensorMemory::Use;

enum class Kind : uint8_t { Half, TensorFloat, SmallFloat, Integer };

/// The instruction descriptor.
struct Recipe {
  struct Factor {
    std::optional<Type> type;
    bool isDepthMajor;
  };

  Recipe(Kind kind, uint32_t bits)
      : a{factorType(kind, bits >> 7 & 7), (bits >> 15 & 1) == 0},
        b{factorType(kind, bits >> 10 & 7), (bits >> 16 & 1) == 0},
        sumType(std::array{F16, F32, S32, B32}[bits >> 4 & 3]), rows(int(bits >> 24 & 31) * 16),
        columns(int(bits >> 17 & 63) * 8), isSparse(bits >> 2 & 1), saturates(bits >> 3 & 1),
        negates((bits >> 13 ^ bits >> 14) & 1) {}

  static std::optional<Type> factorType(Kind kind, uint32_t code) {
    if (kind == Kind::TensorFloat)
      return code == 2 ? std::optional(TF32) : std::nullopt;
    constexpr Type kTypes[][2] = {{F16, BF16}, {}, {E4M3, E5M2}, {U8, S8}};
    return code < 2 ? std::optional(kTypes[size_t(kind)][code]) : std::nullopt;
  }

  std::string whyInvalid(int blocks) const {
    if (!a.type || !b.type || isSparse)
      return "it names a type or a sparsity that the simulator does not know for this kind";
    const bool takesHalves = a.type != TF32 && a.type != BF16 && b.type != BF16;
    if (isFloat(*a.type) ? sumType != F32 && (sumType != F16 || !takesHalves) : sumType != S32)
      return "the type of its sums does not go with those of its factors";
    if ((rows != 64 * blocks && rows != 128 * blocks) || columns == 0 ||
        columns > kMaxProductColumns || columns % (8 * blocks) != 0)
      return fmt::format("there is no shape of {} x {} for .cta_group::{}", rows, columns, blocks);
    return "";
  }

  int depth() const { return kDepthBytes / bytesOf(*a.type); }

  Factor a;
  Factor b;
  Type sumType;
  int rows;
  int columns;
  bool isSparse;
  bool saturates;
  bool negates;
};

/// The operands of one thread's instruction, and its work.
struct Product {
  void run() {
    const int firstRank = warp.block.rank / blocks * blocks;
    const int share = recipe.columns / blocks;
    for (int block = 0; block < blocks; ++block)
      if (!readShared(b, recipe.b, firstRank + block, 0, share,
                      {&right[size_t(block) * share], 1, recipe.columns}))
        return;
    for (int block = 0; block < blocks; ++block)
      for (int row = 0; row < recipe.rows / blocks && !warp.block.isStopped(); row += kLanesPerBand)
        multiplyRows(warp.block.cluster.blocks[firstRank + block], row);
  }

  bool readShared(uint64_t descriptor, Recipe::Factor factor, int rank, int first, int count,
                  FactorValues to) const {
    const auto matrix = SharedMatrix::decode(warp, lane, SharedMatrix::Version::TensorMemory,
                                             descriptor, *factor.type, factor.isDepthMajor, rank);
    WarpAccess access(warp, Space::Shared, AccessKind::Read,
                      TensorMemory::of(warp.block).actorFor(warp, lane, Use::Factor));
    return matrix && matrix->read(access, lane, first, count, to);
  }

  bool readFromTensorMemory(TensorMemory &memory, uint32_t firstLane) {
    constexpr uint32_t kWords = kDepthBytes / sizeof(uint32_t);
    const uint32_t *words =
        memory.reach(warp, lane, Use::Factor, Band::at(a + (firstLane << 16), kWords));
    for (size_t row = 0; words && row < kLanesPerBand; ++row)
      decodeElements(*recipe.a.type, std::as_bytes(std::span(words + row * kTensorColumns, kWords)),
                     &left[row * recipe.depth()], 1);
    return words;
  }

  void multiplyRows(Block &block, int row) {
    TensorMemory &memory = TensorMemory::of(block);
    if (!isInTensorMemory &&
        !readShared(a, recipe.a, block.rank, row, kLanesPerBand, {left.data(), recipe.depth(), 1}))
      return;
    const int parts = blocks == 2 && recipe.rows == 128 ? 2 : 1;
    const int columns = recipe.columns / parts;
    for (int part = 0; part < parts; ++part) {
      const uint32_t firstLane = recipe.rows == 64 ? 2 * row : row + 64 * part;
      if (isInTensorMemory && !readFromTensorMemory(memory, firstLane))
        return;
      const Band band = Band::at(sums + (firstLane << 16), columns);
      uint32_t *words = memory.reach(warp, lane, accumulates ? Use::MoreSums : Use::NewSums, band);
      const uint32_t disabled = disabledLanes[block.rank % blocks * 4 + band.lane / 32 % 4];
      for (size_t index = 0; words && index < kLanesPerBand; ++index)
        if ((disabled >> (band.lane + index) % 32 & 1) == 0)
          updateRow({words + index * kTensorColumns, size_t(columns)},
                    &left[index * recipe.depth()], &right[size_t(part) * columns]);
    }
  }

  /// Each sum has a word, even in f16.
  void updateRow(std::span<uint32_t> words, const double *factors, const double *columns) const {
    std::array<double, kMaxProductColumns> storage;
    const std::span values = std::span(storage).first(words.size());
    if (!accumulates)
      std::ranges::fill(values, 0);
    else if (recipe.sumType != F16)
      decodeElements(recipe.sumType, std::as_bytes(words), values.data(), 1);
    else
      for (size_t index = 0; index < words.size(); ++index)
        decodeElements(F16, std::as_bytes(words.subspan(index)).first(2), &values[index], 1);
    for (double &value : values)
      value *= scale;
    std::array<double, kDepthBytes> signedFactors;
    for (int k = 0; k < recipe.depth(); ++k)
      signedFactors[k] = recipe.negates ? -factors[k] : factors[k];
    addProducts(values, std::span(signedFactors).first(recipe.depth()), columns, recipe.columns);
    std::array<uint64_t, kMaxProductColumns> bits;
    encodeSums(recipe.sumType, values, recipe.saturates, bits.data());
    std::copy_n(bits.begin(), words.size(), words.begin());
  }

  Warp &warp;
  int lane;
  int blocks;
  Recipe recipe;
  uint32_t sums;
  uint64_t a;
  bool isInTensorMemory; // a
  uint64_t b;
  bool accumulates;
  double scale;
  std::array<uint32_t, 8> disabledLanes{};
  std::vector<double> left = std::vector<double>(size_t{kLanesPerBand} * kDepthBytes);
  std::vector<double> right = std::vector<double>(size_t{kDepthBytes} * recipe.columns);
};

class Issue {
public:
  Issue(Decoder &d, int blocks)
      : blocks(blocks),
        kind(Kind(d.requireOneOf({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8"}))),
        sums(d.address(0, Space::Shared)), b(d.source(2, B64)), recipe(d.source(3, B32)) {
    d.takeAllStartingWith("collector::a::"); // advice only
    if (d.operand(1).kind == Operand::Kind::Address)
      aAddress = d.address(1, Space::Shared);
    else
      aDescriptor = d.source(1, B64);
    size_t next = 4;
    if (d.operand(next).kind == Operand::Kind::List)
      disabledLanes = d.sources(next++, B32, size_t{4} * blocks);
    accumulates = d.source(next++, Pred);
    if (kind <= Kind::TensorFloat && d.operandCount() > next)
      scale = std::ldexp(1.0, -int(d.literal(next) % 16));
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    for (int lane : LanesOf{lanes})
      if (!warp.block.isStopped())
        issue(warp, lane);
  }

private:
  void issue(Warp &warp, int lane) const {
    const Registers registers = warp.registers;
    const uint32_t bits = registers.row<uint32_t>(recipe)[lane];
    const Recipe decoded(kind, bits);
    std::string why = decoded.whyInvalid(blocks);
    if (aAddress && !decoded.a.isDepthMajor)
      why = "a factor in tensor memory cannot be transposed";
    if (!why.empty())
      return warp.block.fault(warp, lane, "invalid instruction descriptor",
                              {fmt::format("it is {:#010x}; {}", bits, why)});
    if (warp.block.cluster.blocks.size() % blocks != 0)
      return warp.block.fault(warp, lane, "incomplete pair of blocks",
                              {".cta_group::2 needs a cluster with an even number of blocks"});
    Product product{.warp = warp,
                    .lane = lane,
                    .blocks = blocks,
                    .recipe = decoded,
                    .sums = uint32_t(sums.at(registers, lane)),
                    .a = aAddress ? aAddress->at(registers, lane)
                                  : registers.row<uint64_t>(aDescriptor)[lane],
                    .isInTensorMemory = aAddress.has_value(),
                    .b = registers.row<uint64_t>(b)[lane],
                    .accumulates = registers.row<bool>(accumulates)[lane] != 0,
                    .scale = scale};
    for (size_t index = 0; index < disabledLanes.size(); ++index)
      product.disabledLanes[index] = registers.row<uint32_t>(disabledLanes[index])[lane];
    product.run();
  }

  int blocks;
  Kind kind;
  AddressOperand sums;
  std::optional<AddressOperand> aAddress;
  Slot aDescriptor = 0;
  Slot b;
  Slot recipe;
  std::vector<Slot> disabledLanes;
  Slot accumulates = 0;
  double scale = 1;
};

} // namespace

void decodeTensorProduct(Decoder &d, int blocks) { d.emit(Issue(d, blocks)); }

} // namespace tw::sim
