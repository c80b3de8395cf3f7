#include "reference/LoopNest.h"

#include "graph/Diagnostics.h"
#include "graph/GraphDialect.h"
#include "reference/Accumulators.h"
#include "reference/ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <unordered_map>

using namespace mlir;

namespace tw::reference {
namespace {

std::vector<LinearIndex> linearIndices(AffineMap map, std::span<const size_t> newNumbers) {
  SmallVector<int64_t> point(map.getNumDims());
  std::vector<LinearIndex> indices;
  for (const int64_t offset : map.compose(point))
    indices.push_back({offset, std::vector<int64_t>(point.size())});
  for (size_t loop = 0; loop < point.size(); ++loop) {
    point[loop] = 1;
    for (auto [index, value] : llvm::zip_equal(indices, map.compose(point)))
      index.coefficients[newNumbers[loop]] = value - index.offset;
    point[loop] = 0;
  }
  return indices;
}

std::optional<std::array<Value, 2>> factorsOf(Value term, Block &body) {
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (!product)
    return std::nullopt;
  std::array<Value, 2> factors{product.getLhs(), product.getRhs()};
  for (Value &factor : factors) {
    if (auto widening = factor.getDefiningOp<arith::ExtFOp>())
      factor = widening.getIn();
    if (!llvm::is_contained(body.getArguments(), factor))
      return std::nullopt;
  }
  return factors;
}

/// Feeds a stream of terms to one accumulator after another, `length` terms to each.
template <typename Accumulator>
auto accumulateInto(std::span<Cell> cells, int64_t length, Accumulator fresh) {
  return [=, next = cells.begin(), taken = int64_t{0},
          accumulator = fresh](std::span<const Cell> terms) mutable {
    for (const Cell &term : terms) {
      if (taken == 0)
        accumulator.add(*next);
      accumulator.add(term);
      if (++taken < length)
        continue;
      *next++ = accumulator.total();
      accumulator = fresh;
      taken = 0;
    }
  };
}

/// Whether `value` is an exp, perhaps divided by something and cast.
bool isPower(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto generic = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    return generic && isPower(generic->getOperand(argument.getArgNumber()));
  }
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return isPower(generic.getBody()->getTerminator()->getOperand(0));
  if (isa<arith::TruncFOp, arith::ExtFOp, arith::DivFOp>(op))
    return isPower(op->getOperand(0));
  return isa<math::ExpOp>(op);
}

/// Whether `tensor` holds attention's probabilities: powers that are a factor of a dot.
bool holdsProbabilities(Value tensor) {
  const auto isDot = [](Operation *user) {
    auto generic = dyn_cast<linalg::GenericOp>(user);
    return generic && generic.getNumReductionLoops() > 0 && generic.getNumDpsInputs() == 2;
  };
  return llvm::any_of(tensor.getUsers(), isDot) && isPower(tensor);
}

/// An online softmax rounds a probability before it knows the row's maximum, and scales it later.
/// That rounding and the graph's own may go opposite ways.
Real roundedAtAnyScale(Real x, const Format &format) {
  if (x.isFinite()) {
    x.low -= 2 * format.roundoff * std::abs(x.low) + format.leastPositive();
    x.high += 2 * format.roundoff * std::abs(x.high) + format.leastPositive();
  }
  return x;
}

/// One operand of a dot, as the runs of factors along its reduced loops. Each is read once.
class FactorRuns {
public:
  FactorRuns(const Tensor &tensor, const Access &access, std::span<const IndexSet> reducedLoops)
      : tensor(tensor) {
    const Access reduced{
        .steps = {access.steps.end() - std::ssize(reducedLoops), access.steps.end()}};
    Walk walk(reducedLoops, {&reduced, 1});
    while (const int count = walk.next())
      offsets.insert(offsets.end(), walk.offsets(0), walk.offsets(0) + count);
  }

  Real at(int64_t start, size_t place) const { return tensor[start + offsets[place]].real; }

  /// Empty if a factor is infinite or NaN. One that only may be has an infinite radius.
  std::span<const Factor> from(int64_t start) {
    // The runs of a convolution's image overlap, so together they can be far larger than it.
    constexpr size_t kMostFactors = size_t{1} << 24;
    constexpr size_t kMostRuns = size_t{1} << 20;
    if (runs.size() > kMostRuns || (runs.size() > 2 && runs.size() * offsets.size() > kMostFactors))
      runs.clear();
    std::vector<Factor> &run = runs[start];
    if (!run.empty())
      return run;
    run.reserve(offsets.size());
    for (const int64_t offset : offsets) {
      const Real x = tensor[start + offset].real;
      if (!std::isfinite(x.value))
        return {};
      run.push_back(
          {x.value, x.isFinite() ? std::max(x.value - x.low, x.high - x.value) : kInfinity});
    }
    return run;
  }

private:
  const Tensor &tensor;
  std::vector<int64_t> offsets;
  std::unordered_map<int64_t, std::vector<Factor>> runs;
};

/// Sum::addProducts takes any infinite radius to allow all answers. Deep in a network that is so,
/// and the first few terms show it. This is false where it would allow too much.
bool addsUpByRadii(std::span<const FactorRuns> runs, int64_t startOfA, int64_t startOfB,
                   size_t length) {
  constexpr Format kExact = formatOf(ElementType::F64);
  Real unbounded = Real::exactly(0);
  for (size_t k = 0; k < length; ++k) {
    const Real a = runs[0].at(startOfA, k);
    const Real b = runs[1].at(startOfB, k);
    if (!a.isFinite() || !b.isFinite())
      unbounded = add(unbounded, multiply(a, b, kExact), kExact);
    if (unbounded.maybeNaN && unbounded.low == -kInfinity && unbounded.high == kInfinity)
      return true;
  }
  return unbounded.isFinite();
}

} // namespace

Result<LoopNest> LoopNest::of(linalg::GenericOp op, std::span<const int64_t> symbols) {
  const std::optional<ElementType> type = elementTypeOf(op.getRegionOutputArgs()[0].getType());
  if (!type)
    return cannotEvaluate(op);
  LoopNest nest;
  nest.op = op;
  nest.type = *type;
  const AffineMap resultMap = op.getIndexingMapsArray().back();
  nest.rank = resultMap.getNumResults();
  size_t nextReduced = nest.rank;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    const auto dim = resultMap.getResultPosition(getAffineDimExpr(loop, op.getContext()));
    nest.newNumbers.push_back(dim ? *dim : nextReduced++);
  }

  nest.extents.resize(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    const Operand &added = nest.operands.emplace_back(
        shapeAt(operand.get(), symbols),
        linearIndices(op.getMatchingIndexingMap(&operand), nest.newNumbers));
    for (auto [index, size] : llvm::zip_equal(added.indices, added.shape))
      if (const std::optional<size_t> loop = index.asLoop())
        nest.extents[*loop] = size;
  }
  TW_CHECK(nest.checkBounds());

  nest.term = op.getBody()->getTerminator()->getOperand(0);
  if (nest.rank == nest.extents.size())
    return nest;
  nest.combiner = nest.term.getDefiningOp();
  const Value out = op.getRegionOutputArgs()[0];
  if (!nest.combiner || nest.combiner->getNumOperands() != 2 ||
      !llvm::is_contained(nest.combiner->getOperands(), out))
    return cannotEvaluate(op);
  nest.term = nest.combiner->getOperand(nest.combiner->getOperand(0) == out ? 1 : 0);
  if (isa<arith::AddFOp>(nest.combiner))
    nest.factors = factorsOf(nest.term, *op.getBody());
  return nest;
}

std::pair<int64_t, int64_t> LoopNest::reachOf(const LinearIndex &index, size_t firstLoop) const {
  int64_t least = index.offset;
  int64_t most = index.offset;
  for (size_t loop = firstLoop; loop < extents.size(); ++loop)
    (index.coefficients[loop] < 0 ? least : most) += index.coefficients[loop] * (extents[loop] - 1);
  return {least, most};
}

Status LoopNest::checkBounds() const {
  if (llvm::is_contained(extents, 0))
    return {};
  for (const Operand &operand : operands)
    for (auto [index, size] : llvm::zip_equal(operand.indices, operand.shape)) {
      const auto [least, most] = reachOf(index, 0);
      if (least < 0 || most >= size)
        return fail(ErrorKind::Shape,
                    "this op reads the indices {} to {} of a dimension of size {}", least, most,
                    size)
            .at(sourceLocationOf(op.getLoc()));
    }
  return {};
}

Grid LoopNest::loopsFor(const Grid &part) const {
  Grid loops = part;
  llvm::append_range(loops, wholeGrid(std::span(extents).subspan(rank)));
  return loops;
}

IndexSet LoopNest::needAlong(const LinearIndex &index, int64_t size, const Grid &part) const {
  const std::optional<size_t> loop = index.firstLoop();
  if (!loop || *loop >= rank || part[*loop].isWhole())
    return IndexSet(size);
  const auto [least, most] = reachOf(index, *loop + 1);
  std::vector<int64_t> windows;
  for (int64_t position = 0; position < part[*loop].count(); ++position) {
    const int64_t start = index.coefficients[*loop] * part[*loop][position];
    for (int64_t at = std::max<int64_t>(start + least, 0); at <= start + most && at < size; ++at)
      windows.push_back(at);
  }
  return {size, std::move(windows)};
}

Grid LoopNest::needOf(OpOperand &operand, const Grid &part) const {
  const Operand &read = operands[operand.getOperandNumber()];
  Grid need;
  for (auto [index, size] : llvm::zip_equal(read.indices, read.shape))
    need.push_back(needAlong(index, size, part));
  return need;
}

double LoopNest::work(const Grid &part) const {
  constexpr double kWorkPerOp = 4;
  const double points = pointCount(loopsFor(part));
  double work = kWorkPerCell * pointCount(part);
  if (!factors)
    return work + points * kWorkPerOp * static_cast<double>(op.getBody()->getOperations().size());
  for (OpOperand *input : op.getDpsInputOperands())
    work += kWorkPerCell * pointCount(needOf(*input, part));
  return work + points;
}

/// The "offset" of a linalg.index is its value.
Access LoopNest::accessFor(Value input, const Grid &loops, const Tensors &tensors) const {
  if (auto argument = dyn_cast<BlockArgument>(input)) {
    const unsigned number = argument.getArgNumber();
    return tensors.at(op->getOperand(number)).access(loops, operands[number].indices);
  }
  const size_t loop = newNumbers[input.getDefiningOp<linalg::IndexOp>().getDim()];
  const int64_t unit = 1;
  return Tensor(ArrayView{.shape = {&extents[loop], 1}, .strides = {&unit, 1}})
      .access(loops, std::array{LinearIndex::ofLoop(loop, loops.size())});
}

Status LoopNest::forEachRow(Value value, const Grid &loops, const Tensors &tensors,
                            const Scalars &scalars,
                            llvm::function_ref<void(std::span<const Cell>)> consume) const {
  TW_TRY(Body body, Body::leadingTo(value, *op.getBody(), scalars, tensors));
  std::vector<Access> accesses;
  for (const Value input : body.inputs())
    accesses.push_back(accessFor(input, loops, tensors));

  Walk walk(loops, accesses);
  while (const int count = walk.next()) {
    for (auto [number, input] : llvm::enumerate(body.inputs())) {
      const auto argument = dyn_cast<BlockArgument>(input);
      const Tensor *tensor =
          argument ? &tensors.at(op->getOperand(argument.getArgNumber())) : nullptr;
      const int64_t *offsets = walk.offsets(number);
      Cell *row = body.row(input);
      for (int lane = 0; lane < count; ++lane)
        row[lane] = tensor ? (*tensor)[offsets[lane]] : Cell(Integer::exactly(offsets[lane]));
    }
    consume({body.run(count), static_cast<size_t>(count)});
  }
  return {};
}

bool LoopNest::reduceDot(const Grid &loops, const Tensors &tensors, const CheckOptions &options,
                         std::span<Cell> cells) const {
  if (!factors)
    return false;
  std::vector<Access> accesses;
  std::vector<FactorRuns> runs;
  for (const Value factor : *factors) {
    accesses.push_back(accessFor(factor, loops, tensors));
    runs.emplace_back(tensors.at(op->getOperand(cast<BlockArgument>(factor).getArgNumber())),
                      accesses.back(), std::span(loops).subspan(rank));
  }

  std::vector<Cell> totals;
  Walk walk(std::span(loops).first(rank), accesses);
  while (const int count = walk.next())
    for (int lane = 0; lane < count; ++lane) {
      const std::span<const Factor> a = runs[0].from(walk.offsets(0)[lane]);
      const std::span<const Factor> b = runs[1].from(walk.offsets(1)[lane]);
      if (a.empty() || b.empty())
        return false;
      Sum sum(type, options);
      sum.add(cells[totals.size()]);
      sum.addProducts(a, b);
      if (!totals.emplace_back(sum.total()).real.isFinite() &&
          !addsUpByRadii(runs, walk.offsets(0)[lane], walk.offsets(1)[lane], a.size()))
        return false;
    }
  std::ranges::copy(totals, cells.begin());
  return true;
}

Status LoopNest::reduce(const Grid &loops, const Tensors &tensors, const Scalars &scalars,
                        const CheckOptions &options, std::span<Cell> cells) const {
  const auto length = static_cast<int64_t>(pointCount(std::span(loops).subspan(rank)));
  if (length == 0 || reduceDot(loops, tensors, options, cells))
    return {};
  return withAccumulator(combiner, type, options, [&](auto fresh) {
    auto consume = accumulateInto(cells, length, fresh);
    return forEachRow(term, loops, tensors, scalars, consume);
  });
}

Result<std::vector<Cell>> LoopNest::evaluate(const Grid &part, const Tensors &tensors,
                                             const Scalars &scalars,
                                             const CheckOptions &options) const {
  const Grid loops = loopsFor(part);
  std::vector<Cell> cells;
  if (combiner) {
    cells = tensors.at(op.getOutputs()[0]).read(part);
    TW_CHECK(reduce(loops, tensors, scalars, options, cells));
  } else {
    cells.reserve(static_cast<size_t>(pointCount(part)));
    TW_CHECK(forEachRow(term, loops, tensors, scalars,
                        [&](std::span<const Cell> row) { llvm::append_range(cells, row); }));
  }
  // A kernel may end here and store the result, or go on with the wider value.
  if (isFloat(type))
    for (Cell &cell : cells)
      cell = cell.real.maybeRounded(formatOf(type));
  if (isFloat(type) && bytesOf(type) < 4 && holdsProbabilities(op.getResult(0)))
    for (Cell &cell : cells)
      cell = roundedAtAnyScale(cell.real, formatOf(type));
  return cells;
}

} // namespace tw::reference
