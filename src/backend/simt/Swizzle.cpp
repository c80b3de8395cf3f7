#include "backend/simt/Swizzle.h"

#include <algorithm>
#include <bit>
#include <set>

namespace tw::simt {
namespace {

constexpr int64_t kBankBytes = 4;

/// The offsets of the lane bits that vary among the lanes that are served together.
std::span<const int64_t> servedTogether(const BankPattern &pattern) {
  const size_t bits =
      std::countr_zero<uint64_t>(pattern.rowBytes / std::max(pattern.bytes, kBankBytes));
  return std::span(pattern.laneOffsets).first(std::min(bits, pattern.laneOffsets.size()));
}

/// How many independent vectors there are among these, over the field of two elements.
int rankOf(const std::vector<int64_t> &vectors) {
  std::vector<int64_t> basis;
  for (int64_t vector : vectors) {
    for (const int64_t known : basis)
      vector = std::min(vector, vector ^ known);
    if (vector != 0)
      basis.push_back(vector);
  }
  return static_cast<int>(basis.size());
}

} // namespace

Swizzle Swizzle::avoidingConflicts(std::span<const BankPattern> patterns) {
  int64_t unit = kBankBytes;
  int64_t rowBytes = kBankRowBytes;
  std::set<int64_t> rowBits;
  for (const BankPattern &pattern : patterns) {
    unit = std::max(unit, pattern.bytes);
    rowBytes = std::max(rowBytes, pattern.rowBytes);
    for (const int64_t offset : servedTogether(pattern))
      for (int64_t bit = pattern.rowBytes; bit <= offset; bit *= 2)
        if ((offset & bit) != 0)
          rowBits.insert(bit);
  }

  Swizzle swizzle;
  auto conflicts = [&] {
    int sum = 0;
    for (const BankPattern &pattern : patterns)
      sum += swizzle.conflictDegree(pattern);
    return sum;
  };
  for (const int64_t bit : rowBits) {
    int64_t best = 0;
    int fewest = conflicts();
    for (int64_t flip = unit; flip < std::min(bit, rowBytes); flip += unit) {
      swizzle.flips[bit] = flip;
      if (const int count = conflicts(); count < fewest) {
        best = flip;
        fewest = count;
      }
    }
    swizzle.flips[bit] = best;
  }
  return swizzle;
}

Swizzle Swizzle::ofRows(int64_t rowBytes) {
  constexpr int64_t kChunkBytes = 16;
  Swizzle swizzle;
  for (int64_t flip = kChunkBytes; flip < rowBytes; flip *= 2)
    swizzle.flips[flip / kChunkBytes * kBankRowBytes] = flip;
  return swizzle;
}

int64_t Swizzle::operator()(int64_t offset) const {
  for (const auto [bit, flip] : flips)
    if ((offset & bit) != 0)
      offset ^= flip;
  return offset;
}

int Swizzle::conflictDegree(const BankPattern &pattern) const {
  std::vector<int64_t> words;
  std::vector<int64_t> banks;
  for (const int64_t offset : servedTogether(pattern)) {
    words.push_back((*this)(offset) / kBankBytes);
    banks.push_back(words.back() % (pattern.rowBytes / kBankBytes));
  }
  return 1 << (rankOf(words) - rankOf(banks));
}

} // namespace tw::simt
