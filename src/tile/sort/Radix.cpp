#include "tile/sort/Radix.h"

#include "tile/IndirectStages.h"

using namespace mlir;

namespace tw::tile {
namespace {

constexpr StringLiteral kWorkspaceAttr = "tile.workspace";
/// Of the tiles of counts.
constexpr int64_t kWidth = 16;
constexpr int64_t kUnroll = 4;

/// An entry is a bare key, or a word with the key in its upper half and the position in its lower,
/// or if they need it, a word for each.
class RadixSorter {
public:
  explicit RadixSorter(const Row &row)
      : row(row), builder(row.stages.builder), hasPositions(row.sort.getGivesPositions()),
        word(hasPositions ? builder.getI64Type() : row.sort.getType()),
        count(row.sort.getPosition().getType()), keyBits(keyBitsOf(row.sort)),
        keyShift(hasPositions && hasNarrowKeys(row.sort) && count.isInteger(32) ? 32 : 0),
        words(hasPositions && keyShift == 0 ? 2 : 1),
        passes(ceilDiv(keyBits, row.limit() <= kLongestRowWithByteDigits ? 8 : 11)),
        digitBits(ceilDiv(keyBits, passes)), length(row.length()), origin(length.like(0)),
        entries(builder, roomForEntries()),
        counts(builder, builder.scratch(passes << digitBits, count)) {}

  void run() {
    storeEntries();
    countDigits();
    const Expr sorted = Span{builder, 0, passes}.fold(origin, [&](Expr pass, Expr from) {
      const Expr isNeeded = counts[binOf(entries[from], pass)].to(length.elementType()) != length;
      const Tiles next = builder.choose(
          isNeeded.value(), [&] { return Tiles{distribute(pass, from).value()}; },
          [&] { return Tiles{from.value()}; });
      return Expr(builder, next.front());
    });
    if (!hasPositions)
      return row.writeKeys(entries, sorted, otherCopy(sorted));
    row.write([&](Formulas &here) {
      const Array positions = row.arrayIn(entries, sorted + (words - 1), words);
      return Expr(builder, here.load(positions, here.dims()));
    });
  }

private:
  /// For two copies of the row, from `origin` on.
  Value roomForEntries() {
    const int64_t bytesEach = 2 * words * graph::storageBytes(word);
    if (row.limit() <= row.stages.policy.maxScratchBytes / bytesEach)
      return builder.scratch(2 * words * row.limit(), word);
    const kernel::Kernel &kernel = row.stages.kernel;
    for (auto [axis, range] : llvm::zip(kernel.axes(), row.formulas.ranges()))
      origin =
          origin * fromIndex(builder, builder.valueOf(axis.size)) + fromIndex(builder, range.start);
    origin = origin * (2 * words);
    const SizeExpr bytes = kernel.sizeOf(kernel.writtenAxes()) * bytesEach;
    const DictionaryAttr facts = builder.getDictionaryAttr(
        builder.getNamedAttr(kWorkspaceAttr, graph::SizesAttr::get(builder.getContext(), {bytes})));
    auto function = builder.getBlock()->getParent()->getParentOfType<func::FuncOp>();
    (void)function.insertArgument(function.getNumArguments(),
                                  MemRefType::get({ShapedType::kDynamic}, word), facts,
                                  builder.getLoc());
    return function.getArguments().back();
  }

  Expr otherCopy(const Expr &start) const { return origin * 2 + length * words - start; }

  void storeEntries() {
    if (!hasPositions)
      return row.storeKeys(entries, origin);
    row.forEachTile([&](Formulas &here) {
      const Expr key = row.tiedKeys(here).asUnsigned().to(word);
      const Expr position = row.positions(here).asUnsigned().to(word);
      here.store((words == 1 ? key << keyShift | position : key).value(),
                 row.arrayIn(entries, origin, words));
      if (words == 2)
        here.store(position.value(), row.arrayIn(entries, origin + 1, words));
    });
  }

  /// Where an entry's digit has its count.
  Expr binOf(const Expr &entry, const Expr &pass) const {
    const auto sign = static_cast<int64_t>(uint64_t{1} << (keyShift + keyBits - 1));
    const Expr ascending = entry.asUnsigned().to(pass.elementType(), /*isUnsigned=*/true) ^ sign;
    const Expr shifted = ascending >> (pass * digitBits + keyShift);
    return (pass << digitBits) + (shifted & ((1 << digitBits) - 1));
  }

  void countDigits() {
    const Expr zeros = repeated(length.like(0).to(count), kWidth);
    Span{builder, 0, passes << digitBits, kWidth}.forEach(
        [&](Expr bin) { counts.store(bin, zeros); });
    Span{builder, 0, length}.forEach([&](Expr place) {
      const Expr entry = entries[origin + place * words];
      for (int64_t pass = 0; pass < passes; ++pass) {
        const Expr bin = binOf(entry, length.like(pass));
        counts.store(bin, counts[bin] + 1);
      }
    });
  }

  /// Turns each count of a pass into the sum of those before it.
  void accumulate(const Expr &pass) {
    const Span bins{builder, pass << digitBits, (pass + 1) << digitBits, kWidth};
    bins.fold(length.like(0).to(count), [&](Expr bin, Expr before) {
      const Expr own = counts.tile(bin, kWidth);
      auto scan = ScanOp::create(builder, own.value().getType(), RankedTensorType::get({}, count),
                                 kernel::Combiner::Add, own.value(), 0);
      counts.store(bin, Expr(builder, scan.getResult()) - own + repeated(before, kWidth));
      return before + scalarOf(builder, scan.getTotal());
    });
  }

  /// Gives the start of the other copy, to which it moves the entries.
  Expr distribute(const Expr &pass, const Expr &from) {
    accumulate(pass);
    const Expr to = otherCopy(from);
    Span{builder, 0, length, 1, kUnroll}.forEach([&](Expr place) {
      const Expr source = from + place * words;
      const Expr first = entries[source];
      const Expr bin = binOf(first, pass);
      const Expr rank = counts[bin];
      counts.store(bin, rank + 1);
      entries.store(to + rank.asUnsigned().to(to.elementType()) * words,
                    words == 1 ? first : entries.tile(source, words));
    });
    return to;
  }

  const Row &row;
  IndexBuilder &builder;
  bool hasPositions;
  Type word;
  Type count;
  int64_t keyBits;
  int64_t keyShift;
  int64_t words;
  int64_t passes;
  int64_t digitBits;
  Expr length;
  Expr origin;
  Cells entries;
  Cells counts;
};

} // namespace

void sortByDigits(const Row &row) { RadixSorter(row).run(); }

std::optional<SizeExpr> workspaceBytesOf(func::FuncOp function) {
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    if (auto bytes = function.getArgAttrOfType<graph::SizesAttr>(index, kWorkspaceAttr))
      return bytes.getSizes().front();
  return std::nullopt;
}

} // namespace tw::tile
