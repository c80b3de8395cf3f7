#include "reference/Scan.h"

#include "graph/KernelDialect.h"
#include "reference/Accumulators.h"

using namespace mlir;

namespace tw::reference {
namespace {

/// `cells` hold lines of `length` elements that lie `stride` apart.
template <typename Accumulator>
void scanInPlace(std::span<Cell> cells, size_t length, size_t stride, const Accumulator &fresh) {
  for (size_t block = 0; block < cells.size(); block += length * stride)
    for (size_t first = block; first < block + stride; ++first) {
      Accumulator running = fresh;
      for (size_t position = 0; position < length; ++position) {
        Cell &cell = cells[first + position * stride];
        running.add(cell);
        cell = running.total();
      }
    }
}

} // namespace

Grid needOfScan(graph::ScanOp op, Grid part) {
  part[op.getDim()] = IndexSet(part[op.getDim()].extent());
  return part;
}

Result<Tensor> evaluateScan(graph::ScanOp op, const Grid &part, const Tensor &source,
                            CheckOptions options) {
  const Type element = op.getType().getElementType();
  const ElementType type = *elementTypeOf(element);
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  const Value operand = block.addArgument(element, op.getLoc());
  const Value combined = kernel::combine(
      builder, op.getLoc(), *kernel::symbolizeCombiner(op.getCombiner()), operand, operand);

  Grid lines = needOfScan(op, part);
  std::vector<Cell> cells = source.read(lines);
  const auto stride = static_cast<size_t>(pointCount(std::span(lines).subspan(op.getDim() + 1)));
  options.allowRunningSums = true;
  TW_CHECK(withAccumulator(combined.getDefiningOp(), type, options, [&](const auto &fresh) {
    scanInPlace(cells, lines[op.getDim()].count(), stride, fresh);
    return Status();
  }));
  if (isFloat(type))
    for (Cell &cell : cells)
      cell = cell.real.maybeRounded(formatOf(type));
  return Tensor(std::move(lines), std::move(cells));
}

} // namespace tw::reference
