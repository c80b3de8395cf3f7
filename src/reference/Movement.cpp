#include "reference/Movement.h"

#include "graph/GraphDialect.h"
#include "support/ArrayWalk.h"

using namespace mlir;

namespace tw::reference {
namespace {

using Index = std::span<const int64_t>;

/// Calls `visit` with each point of `part`, in row-major order.
template <typename Visit>
void forEachIndex(const Grid &part, Visit visit) {
  if (pointCount(part) == 0)
    return;
  const std::vector<int64_t> counts = countsOf(part);
  std::vector<int64_t> position(part.size());
  std::vector<int64_t> index(part.size());
  do {
    for (size_t dim = 0; dim < part.size(); ++dim)
      index[dim] = part[dim][position[dim]];
    visit(Index(index));
  } while (nextIndex(position, counts));
}

/// Calls `visit` with the index in a reshape's source of each point of `part` of its result.
template <typename Visit>
void forEachSourceIndex(const Grid &part, Index sourceShape, Visit visit) {
  std::vector<int64_t> source(sourceShape.size());
  forEachIndex(part, [&](Index index) {
    int64_t flat = 0;
    for (size_t dim = 0; dim < part.size(); ++dim)
      flat = flat * part[dim].extent() + index[dim];
    for (size_t dim = source.size(); dim-- > 0; flat /= sourceShape[dim])
      source[dim] = flat % sourceShape[dim];
    visit(Index(source));
  });
}

Grid needOfReshape(const Grid &part, Index sourceShape) {
  if (llvm::all_of(part, [](const IndexSet &set) { return set.isWhole(); }))
    return wholeGrid(sourceShape);
  std::vector<llvm::DenseSet<int64_t>> indices(sourceShape.size());
  forEachSourceIndex(part, sourceShape, [&](Index index) {
    for (size_t dim = 0; dim < index.size(); ++dim)
      indices[dim].insert(index[dim]);
  });
  Grid need;
  for (auto [extent, set] : llvm::zip_equal(sourceShape, indices))
    need.emplace_back(extent, std::vector<int64_t>(set.begin(), set.end()));
  return need;
}

IndexSet stepped(const IndexSet &set, int64_t start, int64_t step, int64_t extent) {
  // Each of a concatenation's many parts looks only at its own stretch.
  const auto positionOf = [&](int64_t index) {
    return set.positionOf(std::clamp<int64_t>(index, 0, set.extent()));
  };
  const int64_t end = step == 1 ? positionOf(extent - start) : set.count();
  std::vector<int64_t> indices;
  for (int64_t position = step == 1 ? positionOf(-start) : 0; position < end; ++position)
    if (const int64_t index = start + step * set[position]; index >= 0 && index < extent)
      indices.push_back(index);
  return {extent, std::move(indices)};
}

Cell paddingOf(Operation *op) {
  auto slice = dyn_cast<graph::SliceOp>(op);
  const Attribute padding = slice ? slice.getPaddingAttr() : nullptr;
  if (auto integer = dyn_cast_if_present<IntegerAttr>(padding))
    return Integer::exactly(integer.getValue().getSExtValue());
  return Real::exactly(padding ? cast<FloatAttr>(padding).getValueAsDouble() : kNaN);
}

} // namespace

std::optional<Movement> Movement::of(Operation *op, std::span<const int64_t> symbols) {
  if (!isa<graph::ReshapeOp, graph::SliceOp, graph::ConcatOp>(op))
    return std::nullopt;
  Movement movement;
  movement.op = op;
  int64_t joined = 0;
  for (const Value operand : op->getOperands()) {
    Source &source = movement.sources.emplace_back(shapeAt(operand, symbols));
    if (auto slice = dyn_cast<graph::SliceOp>(op)) {
      for (const SizeExpr &start : slice.getStarts().getSizes())
        source.starts.push_back(start.evaluate(symbols));
      source.steps = slice.getSteps().vec();
    } else if (auto concat = dyn_cast<graph::ConcatOp>(op)) {
      source.starts.resize(source.shape.size(), 0);
      source.steps.resize(source.shape.size(), 1);
      source.starts[concat.getDim()] = -joined;
      joined += source.shape[concat.getDim()];
    }
  }
  return movement;
}

bool Movement::Source::locate(Index index, std::span<int64_t> found) const {
  for (size_t dim = 0; dim < index.size(); ++dim) {
    found[dim] = starts[dim] + steps[dim] * index[dim];
    if (found[dim] < 0 || found[dim] >= shape[dim])
      return false;
  }
  return true;
}

std::vector<Grid> Movement::needsOf(const Grid &part) const {
  if (isa<graph::ReshapeOp>(op))
    return {needOfReshape(part, sources[0].shape)};
  std::vector<Grid> needs;
  for (const Source &source : sources) {
    Grid &need = needs.emplace_back();
    for (auto [dim, set] : llvm::enumerate(part))
      need.push_back(stepped(set, source.starts[dim], source.steps[dim], source.shape[dim]));
  }
  return needs;
}

std::vector<Cell> Movement::evaluate(const Grid &part, const Tensors &tensors) const {
  const auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return &tensors.at(operand); });
  std::vector<Cell> cells;
  cells.reserve(static_cast<size_t>(pointCount(part)));
  if (isa<graph::ReshapeOp>(op)) {
    forEachSourceIndex(part, sources[0].shape,
                       [&](Index index) { cells.push_back(operands[0]->at(index)); });
    return cells;
  }
  const Cell padding = paddingOf(op);
  std::vector<int64_t> found(part.size());
  size_t source = 0; // The next element is in the same one, or in one soon after it.
  forEachIndex(part, [&](Index index) {
    size_t untried = sources.size();
    for (; untried > 0 && !sources[source].locate(index, found); --untried)
      source = (source + 1) % sources.size();
    cells.push_back(untried == 0 ? padding : operands[source]->at(found));
  });
  return cells;
}

} // namespace tw::reference
