#include "tile/Cells.h"
#include "tile/IndirectStages.h"
#include "tile/SortingNetwork.h"

using namespace mlir;

namespace tw::tile {
namespace {

constexpr StringLiteral kWorkspaceAttr = "tile.workspace";
/// Of the tiles of keys that are ranked together, and of counts.
constexpr int64_t kWidth = 16;
constexpr int64_t kUnroll = 4;

int64_t keyBitsOf(indirect::SortOp sort) { return sort.getKey().getType().getIntOrFloatBitWidth(); }
/// Those fit into one word with their positions.
bool hasNarrowKeys(indirect::SortOp sort) { return keyBitsOf(sort) <= 32; }

/// One row of a sort's kernel.
struct Row {
  Stages &stages;
  Rest rest;
  Formulas formulas;
  indirect::SortOp sort;
  int along = stages.kernel.outerCount();

  Expr length() const { return fromIndex(stages.builder, formulas.ranges()[along].end); }
  int64_t limit() const { return formulas.ranges()[along].limit.constant().value_or(INT64_MAX); }

  void forEachTile(llvm::function_ref<void(Formulas &)> body) const {
    stages.loops.emitAll(rest.loops, formulas.ranges(), [&](const Ranges &ranges) {
      Formulas here = formulas.at(ranges, {along});
      body(here);
    });
  }

  void write(llvm::function_ref<Expr(Formulas &)> sortedPositions) {
    forEachTile([&](Formulas &here) {
      here.define(sort, sortedPositions(here).to(sort.getType()).value());
      stages.emitWrites(here);
    });
  }

  /// The array along the row that starts at `first` of `cells`.
  Array arrayIn(const Cells &cells, const Expr &first, int64_t stride) const {
    Array array{.buffer = cells.buffer(),
                .strides = Shape(stages.axes.size() + 1),
                .shift = toIndex(stages.builder, first)};
    array.strides[along] = stride;
    return array;
  }
};

/// For each of the `width` keys from `first` on, how many sort before it.
Expr ranksOf(IndexBuilder &builder, const Cells &keys, Expr length, Expr first, int64_t width) {
  const Expr own = keys.tile(first, width);
  const Type type = own.elementType();
  Expr ranks = own.like(0);
  const auto count = [&](Expr begin, Expr end, llvm::function_ref<Expr(Expr, Expr)> isBefore) {
    ranks = Span{builder, begin, end}.fold(ranks, [&](Expr other, Expr sofar) {
      return sofar + isBefore(other, repeated(keys[other], width)).to(type);
    });
  };
  const Expr lanes(builder, IotaOp::create(builder, own.value().getType()));
  const Expr end = minimum(first + width, length);
  count(0, first, [&](Expr, Expr key) { return key <= own; });
  count(first, end, [&](Expr other, Expr key) {
    return (key < own) | ((key == own) & (repeated((other - first).to(type), width) < lanes));
  });
  count(end, length, [&](Expr, Expr key) { return key < own; });
  return ranks;
}

void sortByCounting(Row row) {
  IndexBuilder &builder = row.stages.builder;
  const Type type = hasNarrowKeys(row.sort) ? builder.getI32Type() : builder.getI64Type();
  const int64_t width = row.limit() <= kWidth / 2 ? kWidth / 2 : kWidth;
  const auto scratch = [&](Type element) {
    return Cells(builder, builder.scratch(roundUp(row.limit(), width), element));
  };
  const Cells keys = scratch(type);
  const Cells values = scratch(row.sort.getType());
  const Cells ranks = scratch(type);
  row.forEachTile([&](Formulas &here) {
    const Expr key(builder, here.evaluate(row.sort.getKey()));
    here.store(key.to(type).value(), row.arrayIn(keys, 0, 1));
    here.store(here.evaluate(row.sort.getValue()), row.arrayIn(values, 0, 1));
  });
  const Expr length = row.length();
  Span{builder, 0, length, width}.forEach(
      [&](Expr first) { ranks.store(first, ranksOf(builder, keys, length, first, width)); });

  Array target = row.formulas.arrayOf(row.stages.kernel.write());
  const Value stride = builder.valueOf(std::exchange(target.strides[row.along], 0));
  Span{builder, 0, length}.forEach([&](Expr place) {
    target.shift = builder.mul(toIndex(builder, ranks[place]), stride);
    row.formulas.store(SplatOp::create(builder, RankedTensorType::get({}, row.sort.getType()),
                                       values[place].value()),
                       target);
  });
}

void sortByNetwork(Row row) {
  IndexBuilder &builder = row.stages.builder;
  const SortingNetwork network(builder, row.length(), row.limit(), keyBitsOf(row.sort));
  const Array entries = row.arrayIn(network.entries(), 0, 1);
  row.forEachTile([&](Formulas &here) {
    const Expr key(builder, here.evaluate(row.sort.getKey()));
    const Expr position(builder, here.evaluate(row.sort.getValue()));
    here.store(network.entryOf(key, position).value(), entries);
  });
  network.sortEntries();
  row.write([&](Formulas &here) {
    return network.positionIn({builder, here.load(entries, here.dims())});
  });
}

/// Orders entries by one digit of their keys after another, from the lowest. An entry is a word
/// with the key in its upper half and the value in its lower, or if they need it, a word for each.
class RadixSorter {
public:
  explicit RadixSorter(const Row &given)
      : row(given), builder(row.stages.builder), keyBits(keyBitsOf(row.sort)),
        words(hasNarrowKeys(row.sort) && row.sort.getType().isInteger(32) ? 1 : 2),
        passes(ceilDiv(keyBits, row.limit() <= kLongestRowInNetwork ? 8 : 11)),
        digitBits(ceilDiv(keyBits, passes)), length(row.length()), origin(length.like(0)),
        entries(builder, roomForEntries()),
        counts(builder, builder.scratch(passes << digitBits, row.sort.getType())) {}

  void run() {
    row.forEachTile([&](Formulas &here) { storeEntries(here); });
    countDigits();
    const Expr sorted = Span{builder, 0, passes}.fold(origin, [&](Expr pass, Expr from) {
      const Expr isNeeded = counts[binOf(entries[from], pass)].to(length.elementType()) != length;
      const Tiles next = builder.choose(
          isNeeded.value(), [&] { return Tiles{distribute(pass, from).value()}; },
          [&] { return Tiles{from.value()}; });
      return Expr(builder, next.front());
    });
    row.write([&](Formulas &here) {
      const Array values = row.arrayIn(entries, sorted + (words - 1), words);
      return Expr(builder, here.load(values, here.dims()));
    });
  }

private:
  /// For two copies of the row, from `origin` on.
  Value roomForEntries() {
    const Type word = builder.getI64Type();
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

  void storeEntries(Formulas &here) {
    const Type word = builder.getI64Type();
    const Expr key = (Expr(builder, here.evaluate(row.sort.getKey())) ^ llvm::minIntN(keyBits))
                         .asUnsigned()
                         .to(word);
    const Expr value = Expr(builder, here.evaluate(row.sort.getValue())).asUnsigned().to(word);
    here.store((words == 1 ? key << 32 | value : key).value(), row.arrayIn(entries, origin, words));
    if (words == 2)
      here.store(value.value(), row.arrayIn(entries, origin + 1, words));
  }

  /// Where an entry's digit has its count.
  Expr binOf(const Expr &entry, const Expr &pass) const {
    const Expr shifted = entry.asUnsigned() >> (pass * digitBits + (words == 1 ? 32 : 0));
    return (pass << digitBits) + (shifted & ((1 << digitBits) - 1));
  }

  void countDigits() {
    const Expr zeros = repeated(length.like(0).to(row.sort.getType()), kWidth);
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
    const Type type = row.sort.getType();
    const Span bins{builder, pass << digitBits, (pass + 1) << digitBits, kWidth};
    bins.fold(length.like(0).to(type), [&](Expr bin, Expr before) {
      const Expr own = counts.tile(bin, kWidth);
      auto scan = ScanOp::create(builder, own.value().getType(), RankedTensorType::get({}, type),
                                 kernel::Combiner::Add, own.value(), 0);
      counts.store(bin, Expr(builder, scan.getResult()) - own + repeated(before, kWidth));
      return before + scalarOf(builder, scan.getTotal());
    });
  }

  /// Gives the start of the other copy, to which it moves the entries.
  Expr distribute(const Expr &pass, const Expr &from) {
    accumulate(pass);
    const Expr to = origin * 2 + length * words - from;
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

  Row row;
  IndexBuilder &builder;
  int64_t keyBits;
  int64_t words;
  int64_t passes;
  int64_t digitBits;
  Expr length;
  Expr origin;
  Cells entries;
  Cells counts;
};

} // namespace

int64_t longestCountedRow(indirect::SortOp sort) { return hasNarrowKeys(sort) ? 32 : 160; }

void emitSort(Stages &stages, Rest rest, const Formulas &outer, indirect::SortOp sort) {
  std::vector<Loop> rows;
  for (const int axis : outer.dims())
    rows.push_back({stages.axes[axis].name, 1});
  stages.loops.emitAll(rows, outer.ranges(), [&](const Ranges &ranges) {
    const Row row{stages, rest, outer.at(ranges, {}), sort};
    if (row.limit() <= longestCountedRow(sort))
      return sortByCounting(row);
    stages.builder.when((row.length() > 0).value(), [&] {
      if (row.limit() <= kLongestRowInNetwork && hasNarrowKeys(sort))
        sortByNetwork(row);
      else
        RadixSorter(row).run();
    });
  });
}

std::optional<SizeExpr> workspaceBytesOf(func::FuncOp function) {
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    if (auto bytes = function.getArgAttrOfType<graph::SizesAttr>(index, kWorkspaceAttr))
      return bytes.getSizes().front();
  return std::nullopt;
}

} // namespace tw::tile
