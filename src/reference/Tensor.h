// Tensors of which only a part may be known, and walking over their elements.
//
// The known part is a grid: a set of indices for each dimension, in all their combinations. Rows
// {0, 7, 99} and columns {0, 49} of a matmul need just those rows of A and those columns of B, so a
// grid of one op leads to a grid for each of its operands.
#pragma once

#include "reference/Cell.h"
#include "support/ArrayView.h"

#include <optional>
#include <span>
#include <vector>

namespace tw::reference {

/// How many elements are handled at a time.
inline constexpr int kRowLength = 256;

/// Some or all of the indices below an extent, in ascending order.
class IndexSet {
public:
  explicit IndexSet(int64_t extent) : limit(extent) {}
  IndexSet(int64_t extent, std::vector<int64_t> indices);

  int64_t extent() const { return limit; }
  bool isWhole() const { return !picks; }
  int64_t count() const { return picks ? std::ssize(*picks) : limit; }
  int64_t operator[](int64_t position) const { return picks ? (*picks)[position] : position; }
  int64_t positionOf(int64_t index) const;
  void merge(const IndexSet &other);

private:
  int64_t limit;
  std::optional<std::vector<int64_t>> picks;
};

using Grid = std::vector<IndexSet>;

Grid wholeGrid(std::span<const int64_t> shape);
std::vector<int64_t> countsOf(std::span<const IndexSet> grid);
/// A double, since it may be vast.
double pointCount(std::span<const IndexSet> grid);

/// The offset that a loop nest reads at each point: `base`, plus a part for each loop.
struct Access {
  struct Step {
    int64_t stride = 0;
    std::vector<int64_t> table; // more offset for each position of the loop, if it is irregular
    int64_t operator[](int64_t position) const {
      return position * stride + (table.empty() ? 0 : table[position]);
    }
  };
  int64_t base = 0;
  std::vector<Step> steps;
};

/// An index as a linear function of the loops.
struct LinearIndex {
  int64_t offset = 0;
  std::vector<int64_t> coefficients;

  static LinearIndex ofLoop(size_t loop, size_t loopCount);
  /// The loop, if the index is just that.
  std::optional<size_t> asLoop() const;
  /// The first loop that it depends on.
  std::optional<size_t> firstLoop() const;
};

class Tensor {
public:
  Tensor() = default;
  /// The array's elements must outlive it.
  explicit Tensor(const ArrayView &array);
  /// Data in row-major order.
  Tensor(std::span<const int64_t> shape, std::vector<uint8_t> data, ElementType type);
  /// A cell for each point of `grid`, in row-major order.
  Tensor(Grid grid, std::vector<Cell> cells);
  static Tensor repeating(std::span<const int64_t> shape, Cell cell);

  /// How loops over the sets `loops` read it, with `indices` for its dimensions. The elements must
  /// be known. Where an index has several loops, so must the gaps in each window that the later
  /// loops walk.
  Access access(std::span<const IndexSet> loops, std::span<const LinearIndex> indices) const;
  const Grid &known() const { return grid; }
  Cell at(std::span<const int64_t> index) const;
  Cell operator[](int64_t offset) const {
    return type ? load(bytes() + offset * bytesOf(*type), *type) : cells[offset];
  }
  /// The cells at the points of `part`, in row-major order.
  std::vector<Cell> read(const Grid &part) const;

private:
  const std::byte *bytes() const {
    return static_cast<const std::byte *>(ownData.empty() ? data : ownData.data());
  }

  Grid grid;
  std::vector<int64_t> strides;
  /// It holds either cells, or data of this type.
  std::optional<ElementType> type;
  std::vector<Cell> cells;
  const void *data = nullptr;
  std::vector<uint8_t> ownData;
};

/// Goes through the points of a loop nest in row-major order, a row at a time.
class Walk {
public:
  /// `loops` have the first steps of each access.
  Walk(std::span<const IndexSet> loops, std::span<const Access> accesses);

  /// Moves to the next points, and gives their number: at most kRowLength, and 0 at the end.
  int next();
  /// An offset for each of those points.
  const int64_t *offsets(size_t access) const { return &rows[access * kRowLength]; }

private:
  std::vector<int64_t> counts;
  std::span<const Access> accesses;
  std::vector<int64_t> position;
  bool isDone;
  std::vector<int64_t> rows;
};

} // namespace tw::reference
