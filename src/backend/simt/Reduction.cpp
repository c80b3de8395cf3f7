#include "backend/simt/Reduction.h"

using namespace mlir;

namespace tw::simt {

Pieces reduce(const Thread &thread, SharedMemory &shared, kernel::Combiner combiner,
              const Pieces &pieces, const Layout &layout, ArrayRef<int64_t> dims) {
  auto isReduced = [&](Digit digit) { return llvm::is_contained(dims, digit.dim); };
  auto combine = [&](Value a, Value b) {
    return kernel::combine(thread.builder, thread.builder.getLoc(), combiner, a, b);
  };
  auto reduceLanes = [&](Value piece) {
    return thread.vendor.reduceLanes(thread.builder, combiner, piece);
  };
  Digits kept = layout.registers;
  std::erase_if(kept, isReduced);
  auto reduceRegisters = [&](const Pieces &all, const Digits &registers) {
    Pieces left = rearrange(all, registers, kept + without(registers, kept));
    for (int64_t half = std::ssize(left) / 2; half >= countOf(kept); half /= 2)
      for (int64_t at = 0; at < half; ++at)
        left[at] = combine(left[at], left[at + half]);
    left.truncate(countOf(kept));
    return left;
  };

  Pieces partial = reduceRegisters(pieces, layout.registers);
  Layout spread{kept, layout.threads};
  const auto lanes = MutableArrayRef(spread.threads).take_front(thread.block.laneBits());
  if (llvm::all_of(lanes, isReduced))
    if (const Pieces joined = llvm::map_to_vector(partial, reduceLanes); joined.front()) {
      partial = joined;
      std::ranges::fill(lanes, Digit{});
    }
  for (int bit = 0; bit < thread.block.laneBits(); ++bit) {
    if (!isReduced(spread.threads[bit]))
      continue;
    for (Value &piece : partial)
      piece = combine(piece, thread.shuffleXor(piece, 1 << bit));
    spread.threads[bit] = {};
  }

  // Each thread fetches what the other warps have for its elements.
  Layout gathered = spread;
  for (Digit &digit : gathered.threads)
    if (isReduced(digit))
      gathered.registers.push_back(std::exchange(digit, {}));
  return reduceRegisters(shared.convert(partial, spread, gathered), gathered.registers);
}

} // namespace tw::simt
