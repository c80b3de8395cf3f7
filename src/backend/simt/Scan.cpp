#include "backend/simt/Scan.h"

using namespace mlir;

namespace tw::simt {
namespace {

class Scanner {
public:
  Scanner(const Thread &thread, SharedMemory &shared, kernel::Combiner combiner, int dim, Type type)
      : thread(thread), shared(shared), combiner(combiner), dim(dim),
        identity(arith::ConstantOp::create(thread.builder, kernel::identityOf(combiner, type))) {}

  Scanned run(const Pieces &pieces, const Layout &layout) {
    const Pieces earlier = before(pieces, layout, 1);
    return {combine(earlier, pieces), total};
  }

private:
  Pieces combine(Pieces lower, const Pieces &upper) const {
    CodeBuilder &builder = thread.builder;
    for (auto [a, b] : llvm::zip(lower, upper))
      a = a == identity ? b : kernel::combine(builder, builder.getLoc(), combiner, a, b);
    return lower;
  }

  /// `upper` in the threads that have the bit set, and `lower` in the others.
  Pieces choose(int bit, Pieces lower, const Pieces &upper) const {
    const Value isLower = thread.isFirstReplica(1U << bit);
    for (auto [a, b] : llvm::zip(lower, upper))
      a = arith::SelectOp::create(thread.builder, isLower, a, b);
    return lower;
  }

  static std::pair<Pieces, Pieces> halves(const Pieces &pieces, const Digits &registers,
                                          Digit digit) {
    const Pieces ordered =
        rearrange(pieces, registers, without(registers, {digit}) + Digits{digit});
    const size_t half = ordered.size() / 2;
    return {Pieces(ArrayRef(ordered).take_front(half)), Pieces(ArrayRef(ordered).drop_front(half))};
  }

  /// Each piece is the total of `step` elements. Gives, for each, the total of all before those.
  Pieces before(const Pieces &totals, const Layout &layout, int64_t step) {
    const Digit digit{dim, step};
    if (contains(layout.registers, digit))
      return acrossRegisters(totals, layout, digit);
    const auto bit = static_cast<int>(llvm::find(layout.threads, digit) - layout.threads.begin());
    if (bit < thread.block.laneBits())
      return acrossLanes(totals, layout, bit);
    if (bit < thread.block.threadBits())
      return acrossWarps(totals, layout, step);
    total = totals;
    return Pieces(totals.size(), identity);
  }

  Pieces acrossRegisters(const Pieces &totals, const Layout &layout, Digit digit) {
    const auto [lower, upper] = halves(totals, layout.registers, digit);
    const Layout coarser{without(layout.registers, {digit}), layout.threads};
    Pieces both = before(combine(lower, upper), coarser, 2 * digit.step);
    both.append(combine(both, lower));
    return rearrange(both, coarser.registers + Digits{digit}, layout.registers);
  }

  Pieces acrossLanes(const Pieces &totals, Layout layout, int bit) {
    const Pieces others =
        llvm::map_to_vector(totals, [&](Value own) { return thread.shuffleXor(own, 1 << bit); });
    const Digit digit = std::exchange(layout.threads[bit], {});
    const Pieces both = before(combine(totals, others), layout, 2 * digit.step);
    return choose(bit, both, combine(both, others));
  }

  Pieces acrossWarps(const Pieces &totals, const Layout &layout, int64_t step) {
    Layout gathered = layout;
    SmallVector<int> bits;
    for (int bit = thread.block.laneBits(); bit < thread.block.threadBits(); ++bit)
      if (layout.threads[bit].dim == dim) {
        gathered.registers.push_back(std::exchange(gathered.threads[bit], {}));
        bits.push_back(bit);
      }
    Pieces all = before(shared.convert(totals, layout, gathered), gathered, step);
    for (const int bit : llvm::reverse(bits)) {
      const auto [lower, upper] = halves(all, gathered.registers, layout.threads[bit]);
      gathered.registers.pop_back();
      all = choose(bit, lower, upper);
    }
    return all;
  }

  const Thread &thread;
  SharedMemory &shared;
  kernel::Combiner combiner;
  int dim;
  Value identity;
  Pieces total;
};

} // namespace

Scanned scan(const Thread &thread, SharedMemory &shared, kernel::Combiner combiner,
             const Pieces &pieces, const Layout &layout, int dim) {
  return Scanner(thread, shared, combiner, dim, pieces.front().getType()).run(pieces, layout);
}

} // namespace tw::simt
