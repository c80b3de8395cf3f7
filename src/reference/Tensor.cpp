#include "reference/Tensor.h"

#include "support/ArrayWalk.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::reference {
namespace {

std::vector<int64_t> denseStrides(std::span<const int64_t> counts) {
  std::vector<int64_t> strides(counts.size(), 1);
  for (size_t dim = counts.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * counts[dim];
  return strides;
}

} // namespace

IndexSet::IndexSet(int64_t extent, std::vector<int64_t> indices) : limit(extent) {
  llvm::sort(indices);
  indices.erase(llvm::unique(indices), indices.end());
  if (std::ssize(indices) < extent)
    picks = std::move(indices);
}

int64_t IndexSet::positionOf(int64_t index) const {
  return picks ? llvm::lower_bound(*picks, index) - picks->begin() : index;
}

void IndexSet::merge(const IndexSet &other) {
  if (isWhole() || other.isWhole()) {
    picks.reset();
    return;
  }
  llvm::append_range(*picks, *other.picks);
  *this = IndexSet(limit, std::move(*picks));
}

Grid wholeGrid(std::span<const int64_t> shape) { return {shape.begin(), shape.end()}; }

std::vector<int64_t> countsOf(std::span<const IndexSet> grid) {
  std::vector<int64_t> counts;
  for (const IndexSet &set : grid)
    counts.push_back(set.count());
  return counts;
}

double pointCount(std::span<const IndexSet> grid) {
  double count = 1;
  for (const IndexSet &set : grid)
    count *= static_cast<double>(set.count());
  return count;
}

LinearIndex LinearIndex::ofLoop(size_t loop, size_t loopCount) {
  LinearIndex index{.coefficients = std::vector<int64_t>(loopCount)};
  index.coefficients[loop] = 1;
  return index;
}

std::optional<size_t> LinearIndex::asLoop() const {
  const auto one = llvm::find(coefficients, 1);
  if (offset != 0 || one == coefficients.end() ||
      llvm::count(coefficients, 0) + 1 != std::ssize(coefficients))
    return std::nullopt;
  return one - coefficients.begin();
}

std::optional<size_t> LinearIndex::firstLoop() const {
  const auto first = llvm::find_if(coefficients, [](int64_t number) { return number != 0; });
  return first == coefficients.end() ? std::nullopt
                                     : std::optional<size_t>(first - coefficients.begin());
}

Tensor::Tensor(const ArrayView &array)
    : grid(wholeGrid(array.shape)), strides(array.strides.begin(), array.strides.end()),
      type(array.type), data(array.data) {}

Tensor::Tensor(std::span<const int64_t> shape, std::vector<uint8_t> data, ElementType type)
    : grid(wholeGrid(shape)), strides(denseStrides(shape)), type(type), ownData(std::move(data)) {}

Tensor::Tensor(Grid known, std::vector<Cell> cells)
    : grid(std::move(known)), strides(denseStrides(countsOf(grid))), cells(std::move(cells)) {}

Tensor Tensor::repeating(std::span<const int64_t> shape, Cell cell) {
  Tensor tensor(wholeGrid(shape), {cell});
  std::ranges::fill(tensor.strides, 0);
  return tensor;
}

Access Tensor::access(std::span<const IndexSet> loops, std::span<const LinearIndex> indices) const {
  Access access{.steps = std::vector<Access::Step>(loops.size())};
  for (auto [index, known, stride] : llvm::zip_equal(indices, grid, strides)) {
    // Only the first loop skips what is not known. The others stay within one known run.
    const std::optional<size_t> skipping = known.isWhole() ? std::nullopt : index.firstLoop();
    if (!skipping)
      access.base += known.positionOf(index.offset) * stride;
    for (auto [number, coefficient, loop, step] :
         llvm::enumerate(index.coefficients, loops, access.steps)) {
      if (coefficient == 0 || (loop.isWhole() && number != skipping)) {
        step.stride += coefficient * stride;
        continue;
      }
      step.table.resize(loop.count());
      for (int64_t position = 0; position < loop.count(); ++position) {
        const int64_t distance = coefficient * loop[position];
        step.table[position] +=
            (number == skipping ? known.positionOf(index.offset + distance) : distance) * stride;
      }
    }
  }
  return access;
}

Cell Tensor::at(std::span<const int64_t> index) const {
  int64_t offset = 0;
  for (size_t dim = 0; dim < index.size(); ++dim)
    offset += grid[dim].positionOf(index[dim]) * strides[dim];
  return (*this)[offset];
}

std::vector<Cell> Tensor::read(const Grid &part) const {
  std::vector<LinearIndex> indices;
  indices.reserve(part.size());
  for (size_t dim = 0; dim < part.size(); ++dim)
    indices.push_back(LinearIndex::ofLoop(dim, part.size()));
  const Access whole = access(part, indices);
  std::vector<Cell> found;
  found.reserve(static_cast<size_t>(pointCount(part)));
  Walk walk(part, {&whole, 1});
  while (const int count = walk.next())
    for (int lane = 0; lane < count; ++lane)
      found.push_back((*this)[walk.offsets(0)[lane]]);
  return found;
}

Walk::Walk(std::span<const IndexSet> loops, std::span<const Access> accesses)
    : counts(countsOf(loops)), accesses(accesses), position(loops.size()),
      isDone(llvm::is_contained(counts, 0)), rows(accesses.size() * kRowLength) {}

int Walk::next() {
  int filled = 0;
  while (filled < kRowLength && !isDone) {
    // A run along the innermost loop.
    const size_t outerLoops = counts.empty() ? 0 : counts.size() - 1;
    const int64_t left = counts.empty() ? 1 : counts.back() - position.back();
    const int length = static_cast<int>(std::min<int64_t>(left, kRowLength - filled));
    for (auto [number, access] : llvm::enumerate(accesses)) {
      const std::vector<Access::Step> &steps = access.steps;
      int64_t start = access.base;
      for (size_t loop = 0; loop < outerLoops; ++loop)
        start += steps[loop][position[loop]];
      int64_t *row = &rows[number * kRowLength + filled];
      for (int lane = 0; lane < length; ++lane)
        row[lane] = start + (counts.empty() ? 0 : steps[outerLoops][position.back() + lane]);
    }
    filled += length;
    if (!counts.empty())
      position.back() += length - 1;
    isDone = !nextIndex(position, counts);
  }
  return filled;
}

} // namespace tw::reference
