#include "backend/simt/Layout.h"

#include <algorithm>
#include <bit>

namespace tw::simt {
namespace {

/// Moves up to `count` digits from the front of `from` to the back of `to`.
void transfer(Digits &from, Digits &to, size_t count) {
  const auto end = from.begin() + static_cast<ptrdiff_t>(std::min(count, from.size()));
  to.insert(to.end(), from.begin(), end);
  from.erase(from.begin(), end);
}

} // namespace

Digits digitsBetween(int dim, int64_t first, int64_t end) {
  Digits digits;
  for (int64_t step = first; step < end; step *= 2)
    digits.push_back({dim, step});
  return digits;
}

Digits operator+(Digits a, const Digits &b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Digits without(Digits digits, const Digits &unwanted) {
  std::erase_if(digits, [&](Digit digit) { return contains(unwanted, digit); });
  return digits;
}

bool contains(const Digits &digits, Digit digit) {
  return std::ranges::find(digits, digit) != digits.end();
}

Digits digitsOf(int64_t number, const Digits &digits) {
  Digits set;
  for (size_t bit = 0; bit < digits.size(); ++bit)
    if ((number >> bit & 1) != 0)
      set.push_back(digits[bit]);
  return set;
}

int64_t coordinateOf(int64_t number, const Digits &digits, int dim) {
  int64_t coordinate = 0;
  for (size_t bit = 0; bit < digits.size(); ++bit)
    if (digits[bit].dim == dim)
      coordinate += (number >> bit & 1) * digits[bit].step;
  return coordinate;
}

int64_t rewrite(int64_t number, const Digits &from, const Digits &to) {
  int64_t rewritten = 0;
  for (size_t bit = 0; bit < from.size(); ++bit)
    if ((number >> bit & 1) != 0)
      if (auto found = std::ranges::find(to, from[bit]); found != to.end())
        rewritten |= int64_t{1} << (found - to.begin());
  return rewritten;
}

int ThreadBlock::laneBits() const { return std::countr_zero(static_cast<unsigned>(lanes)); }
int ThreadBlock::threadBits() const { return std::countr_zero(static_cast<unsigned>(threads())); }

Layout Layout::coalesced(std::span<const int64_t> shape, int fastDim, int64_t width,
                         ThreadBlock block) {
  Digits fast;
  Digits slow;
  for (int dim = static_cast<int>(shape.size()) - 1; dim >= 0; --dim) {
    Digits &digits = dim == fastDim ? fast : slow;
    digits = digits + digitsBetween(dim, 1, shape[dim]);
  }
  Layout layout;
  // A small tile keeps all threads busy rather than a few with wide accesses.
  const int64_t perThread = std::max<int64_t>(1, countOf(fast) * countOf(slow) / block.threads());
  transfer(fast, layout.registers, std::countr_zero<uint64_t>(std::min(width, perThread)));
  transfer(fast, layout.threads, block.laneBits());
  transfer(slow, layout.threads, block.threadBits() - layout.threads.size());
  transfer(fast, layout.threads, block.threadBits() - layout.threads.size());
  layout.threads.resize(block.threadBits());
  layout.registers = layout.registers + fast + slow;
  return layout;
}

Layout Layout::renamed(std::span<const int64_t> newDims) const {
  auto rename = [&](Digit digit) {
    if (digit.isReplicated() || newDims[digit.dim] < 0)
      return Digit{};
    return Digit{static_cast<int>(newDims[digit.dim]), digit.step};
  };
  Layout layout = *this;
  std::ranges::transform(registers, layout.registers.begin(), rename);
  std::ranges::transform(threads, layout.threads.begin(), rename);
  std::erase(layout.registers, Digit{});
  return layout;
}

Layout Layout::keeping(std::span<const int64_t> dims) const {
  std::vector<int64_t> newDims;
  for (const Digit digit : registers + threads)
    newDims.resize(std::max<size_t>(newDims.size(), digit.dim + 1), -1);
  for (size_t kept = 0; kept < dims.size(); ++kept)
    if (dims[kept] < std::ssize(newDims))
      newDims[dims[kept]] = static_cast<int64_t>(kept);
  return renamed(newDims);
}

int64_t Layout::runInThread(int dim) const {
  int64_t run = 1;
  while (contains(registers, {dim, run}))
    run *= 2;
  return run;
}

uint32_t Layout::replicatedBits() const {
  uint32_t bits = 0;
  for (size_t bit = 0; bit < threads.size(); ++bit)
    if (threads[bit].isReplicated())
      bits |= 1U << bit;
  return bits;
}

} // namespace tw::simt
