// A layout says which thread holds which element of a tile, and in which of its registers.
//
// Tile sizes are powers of two, so an element's coordinates are sums of binary digits. A layout
// gives one digit to each bit of the register number and of the thread number (lane bits first,
// then warp bits). For a 4 x 8 tile on 8 threads, with c for columns and r for rows:
//
//   registers: c1 c2        threads: c4 r1 r2
//
// Register 3 of thread 5 holds column 1 + 2 + 4 of row 2. A thread bit may have no digit: threads
// that differ only in such bits hold the same elements.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace tw::simt {

/// The widest access of one thread, in bytes.
inline constexpr int64_t kWidestAccess = 16;

struct Digit {
  int dim = -1;
  int64_t step = 0;

  bool isReplicated() const { return dim < 0; }
  auto operator<=>(const Digit &) const = default;
};

/// From the lowest bit of the number that they spell.
using Digits = std::vector<Digit>;

/// The digits of `dim` with first <= step < end.
Digits digitsBetween(int dim, int64_t first, int64_t end);
Digits operator+(Digits a, const Digits &b);
Digits without(Digits digits, const Digits &unwanted);
bool contains(const Digits &digits, Digit digit);
/// How many numbers they spell.
inline int64_t countOf(const Digits &digits) { return int64_t{1} << digits.size(); }
/// The digits that are set in `number`.
Digits digitsOf(int64_t number, const Digits &digits);
/// The coordinate along `dim` that `number` stands for.
int64_t coordinateOf(int64_t number, const Digits &digits, int dim);
/// `number`, which is written in the digits `from`, in the digits `to`. Those that `to` lacks are
/// dropped.
int64_t rewrite(int64_t number, const Digits &from, const Digits &to);

/// Picks the values of the registers `to` from those of the registers `from`. Values repeat along
/// the digits that `from` lacks.
template <typename Values>
Values rearrange(const Values &values, const Digits &from, const Digits &to) {
  Values result;
  result.reserve(countOf(to));
  for (int64_t number = 0; number < countOf(to); ++number)
    result.push_back(values[rewrite(number, to, from)]);
  return result;
}

/// The threads that run one program.
struct ThreadBlock {
  int lanes;
  int warps;

  int threads() const { return lanes * warps; }
  int laneBits() const;
  int threadBits() const;
};

struct Layout {
  Digits registers;
  Digits threads;

  /// The layout under which a warp touches consecutive addresses, `width` elements in each lane,
  /// if `fastDim` is contiguous in memory. Warps prefer the other dimensions, so that a reduction
  /// along `fastDim` seldom leaves the warp.
  static Layout coalesced(std::span<const int64_t> shape, int fastDim, int64_t width,
                          ThreadBlock block);

  /// Dimension d becomes `newDims[d]`. Where that is negative, it is dropped.
  Layout renamed(std::span<const int64_t> newDims) const;
  /// The layout of a tile that has only `dims`. Threads that differed in the others are replicas.
  Layout keeping(std::span<const int64_t> dims) const;

  /// How many consecutive elements along `dim` each thread holds.
  int64_t runInThread(int dim) const;
  /// The bits of the thread number that have no digit.
  uint32_t replicatedBits() const;

  bool operator==(const Layout &) const = default;
};

} // namespace tw::simt
