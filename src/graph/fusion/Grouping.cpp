#include "graph/fusion/Grouping.h"

#include "graph/Diagnostics.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <bit>

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::graph {
namespace {

/// Keeps compile time linear in the program, and a kernel's parameters within a GPU's limit.
constexpr int kMaxOpsInGroup = 128;
constexpr size_t kMaxLoops = 30;
/// An op up to this cost is cheaper to compute again than to store and load.
constexpr int64_t kCheapCost = 4;

struct Use {
  int group;
  Indices indices;
  AxisSet walkedAxes; // by the stage that wants the value
  bool feedsContraction = false;
};

bool isContraction(linalg::GenericOp op) {
  return op.getNumReductionLoops() > 0 && op.getNumDpsInputs() > 1;
}

bool isView(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return !generic ||
         (generic.getNumReductionLoops() == 0 && llvm::hasSingleElement(*generic.getBody()));
}

/// The size of each loop, from a dimension that is indexed by that loop alone.
Result<Shape> loopSizes(linalg::GenericOp op) {
  std::vector<std::optional<SizeExpr>> found(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [expr, size] : llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                                       shapeOf(operand.get().getType())))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        found[dim.getPosition()] = size;
  if (found.size() > kMaxLoops || llvm::is_contained(found, std::nullopt))
    return fail(ErrorKind::Unsupported,
                "an op may have up to {} loops, and each must index some dimension by itself",
                kMaxLoops);
  Shape sizes;
  for (const std::optional<SizeExpr> &size : found)
    sizes.push_back(*size);
  return sizes;
}

class Planner {
public:
  explicit Planner(const Program &program) : program(program) {}

  Result<FusionPlan> run() {
    Block &body = program.function().front();
    placeInputs(body);
    placeResults(body.getTerminator()->getOperands());
    for (Operation &op : llvm::reverse(body.without_terminator())) {
      if (!isa<linalg::GenericOp, linalg::FillOp, ReshapeOp, tensor::EmptyOp>(op))
        continue;
      if (Status status = visit(&op); !status)
        return Failure(status.error()).at(sourceLocationOf(op.getLoc()));
    }
    return std::move(plan);
  }

private:
  static Placement placementOf(Placement::Kind kind, size_t index, const Parameter &parameter) {
    return {kind, static_cast<int>(index), parameter.strides, parameter.alignment};
  }

  void placeInputs(Block &body) {
    for (auto [index, argument] : llvm::enumerate(program.signature.arguments))
      if (!argument.isScalar)
        plan.placements[body.getArgument(index)] =
            placementOf(Placement::Kind::Argument, index, argument);
    for (auto constant : body.getOps<arith::ConstantOp>())
      if (auto data = dyn_cast<ElementsAttr>(constant.getValue())) {
        plan.placements[constant] = {Placement::Kind::Constant,
                                     static_cast<int>(plan.constants.size()),
                                     rowMajorStrides(shapeOf(constant.getType()))};
        plan.constants.push_back(data);
      }
  }

  /// A computed result is stored straight into its array. Any other is copied there.
  void placeResults(ValueRange results) {
    for (auto [index, value] : llvm::enumerate(results)) {
      const Parameter &result = program.signature.results[index];
      const Placement placement = placementOf(Placement::Kind::Result, index, result);
      const bool isComputed =
          value.getDefiningOp<linalg::GenericOp>() ||
          (value.getDefiningOp<ReshapeOp>() && result.strides == rowMajorStrides(result.shape));
      if (!isComputed || !plan.placements.try_emplace(value, placement).second)
        uses[value].push_back(addGroup(value, placement));
    }
  }

  static SizeExpr addAxis(Group &group, const SizeExpr &size) {
    group.axisSizes.push_back(size);
    return axisIndex(static_cast<int>(group.axisSizes.size()) - 1);
  }

  Use addGroup(Value root, const Placement &destination) {
    Group group{.root = root, .destination = destination};
    for (const SizeExpr &size : shapeOf(root.getType()))
      group.rootIndices.push_back(size == 1 ? 0 : addAxis(group, size));
    plan.groups.push_back(group);
    return {static_cast<int>(plan.groups.size()) - 1, group.rootIndices, axesIn(group.rootIndices)};
  }

  /// Gives `value` a temporary, unless it is a result and so has its place already.
  Placement store(Value value) {
    auto type = cast<RankedTensorType>(value.getType());
    auto [entry, isNew] = plan.placements.try_emplace(
        value, Placement{Placement::Kind::Temporary, static_cast<int>(plan.temporaries.size()),
                         rowMajorStrides(shapeOf(type))});
    if (isNew)
      plan.temporaries.push_back(type);
    return entry->second;
  }

  /// The uses of a value, with those at the same place merged.
  std::vector<Use> distinctUses(Value value) {
    std::map<std::pair<int, Indices>, Use> merged;
    for (const Use &use : uses.lookup(value)) {
      Use &known = merged.try_emplace({use.group, use.indices}, use).first->second;
      known.walkedAxes |= use.walkedAxes;
      known.feedsContraction |= use.feedsContraction;
    }
    auto values = llvm::make_second_range(merged);
    return {values.begin(), values.end()};
  }

  Status visit(Operation *op) {
    const Value value = op->getResult(0);
    std::vector<Use> wanted = distinctUses(value);
    const bool isResult = plan.placements.contains(value);
    if (wanted.empty() && !isResult)
      return {};
    if (cast<RankedTensorType>(value.getType()).getRank() > static_cast<int64_t>(kMaxLoops))
      return fail(ErrorKind::Unsupported, "a tensor may have up to {} dimensions", kMaxLoops);
    if (auto reshape = dyn_cast<ReshapeOp>(op)) {
      visitReshape(reshape, wanted, isResult);
      return {};
    }
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic) {
      for (const Use &use : wanted)
        plan.sites[op].push_back({use.group, use.indices});
      return {};
    }
    TW_TRY(const Shape sizes, loopSizes(generic));
    if (isResult || !joins(generic, sizes, wanted))
      wanted = {addGroup(value, store(value))};
    for (const Use &use : wanted)
      TW_CHECK(addSite(generic, sizes, use));
    return {};
  }

  void visitReshape(ReshapeOp reshape, const std::vector<Use> &wanted, bool isResult) {
    const Value origin = originOf(reshape);
    const Shape from = shapeOf(origin.getType());
    const Shape to = shapeOf(reshape.getType());
    const auto placed = plan.placements.find(origin);
    const Shape *strides = placed == plan.placements.end() ? nullptr : &placed->second.strides;
    if (isResult || !reshapesLinearly(from, to, strides)) {
      // In row-major memory, the two shapes are the same bytes.
      Placement destination = store(reshape);
      destination.strides = rowMajorStrides(from);
      const Use use = addGroup(origin, destination);
      uses[origin].push_back(use);
      return;
    }
    for (Use use : wanted) {
      Site site{use.group, use.indices};
      use.indices = indicesBeforeReshape(from, to, use.indices);
      site.operands = {use.indices};
      plan.sites[reshape].push_back(site);
      uses[origin].push_back(use);
    }
  }

  /// The sizes of the axes that a reduction needs. A contraction always keeps one.
  static Shape reducedSizes(linalg::GenericOp op, const Shape &sizes) {
    Shape reduced;
    for (auto [kind, size] : llvm::zip(op.getIteratorTypesArray(), sizes))
      if (kind == utils::IteratorType::reduction && size != 1)
        reduced.push_back(size);
    if (reduced.empty() && isContraction(op))
      reduced.emplace_back(1);
    return reduced;
  }

  static Shape sizesOf(const Group &group, AxisSet axes) {
    Shape sizes;
    for (auto [axis, size] : llvm::enumerate(group.axisSizes))
      if ((axes & axisBit(axis)) != 0)
        sizes.push_back(size);
    return sizes;
  }

  static AxisSet allAxes(const Group &group) { return axisBit(group.axisSizes.size()) - 1; }

  bool joins(linalg::GenericOp op, const Shape &sizes, const std::vector<Use> &wanted) const {
    if (isView(op))
      return true;
    const Use &use = wanted.front();
    const Group &group = plan.groups[use.group];
    if (wanted.size() > 1 || use.feedsContraction || group.opCount >= kMaxOpsInGroup)
      return false;

    const AxisSet own = axesIn(use.indices);
    const Shape reduced = reducedSizes(op, sizes);
    if (reduced.empty()) {
      // Along an inner axis that it does not vary on, a value is computed once for a whole row.
      const AxisSet repeatedAlong = use.walkedAxes & ~own;
      int64_t cost = 0;
      for (Operation &scalar : op.getBody()->without_terminator())
        cost += kernel::costOf(&scalar);
      return cost <= kCheapCost || std::countr_zero(repeatedAlong) >= llvm::bit_width(own);
    }

    if (elementCount(sizesOf(group, own)) != elementCount(shapeOf(op.getResult(0).getType())))
      return false;
    const AxisSet others = allAxes(group) & ~own;
    if (group.reducedAxes == 0 && others == 0)
      return true;
    // A second pass over the same axes. Without an outer axis the write would lose its parallelism.
    return !group.hasContraction && !isContraction(op) && sizesOf(group, others) == reduced &&
           (group.reducedAxes == 0 ? own != 0 : group.reducedAxes == others);
  }

  Status addSite(linalg::GenericOp op, const Shape &sizes, const Use &use) {
    Group &group = plan.groups[use.group];
    group.opCount += isView(op) ? 0 : 1;
    Site site{use.group, use.indices, Indices(sizes.size())};
    for (auto [expr, index] : llvm::zip(op.getIndexingMapsArray().back().getResults(), use.indices))
      site.loops[cast<AffineDimExpr>(expr).getPosition()] = index;

    const Shape reduced = reducedSizes(op, sizes);
    site.reduces = !reduced.empty();
    if (site.reduces) {
      const AxisSet own = axesIn(use.indices);
      if (own == allAxes(group))
        llvm::append_range(group.axisSizes, reduced);
      group.reducedAxes = allAxes(group) & ~own;
      group.hasContraction = isContraction(op);
      AxisSet unused = group.reducedAxes;
      for (auto [kind, size, index] : llvm::zip(op.getIteratorTypesArray(), sizes, site.loops))
        if (kind == utils::IteratorType::reduction && size != 1) {
          index = axisIndex(std::countr_zero(unused));
          unused &= unused - 1;
        }
    }

    for (OpOperand &operand : op->getOpOperands()) {
      std::optional<Indices> indices = applyMap(op.getMatchingIndexingMap(&operand), site.loops);
      if (!indices)
        return fail(ErrorKind::Unsupported, "indexing maps must be linear, and {} is not",
                    printed(op.getMatchingIndexingMap(&operand)));
      site.operands.push_back(*indices);
      if (!op.payloadUsesValueFromOperand(&operand))
        continue;
      const bool isTerm = site.reduces && op.isDpsInput(&operand);
      uses[operand.get()].push_back({use.group, *indices, isTerm ? allAxes(group) : use.walkedAxes,
                                     use.feedsContraction || (isTerm && isContraction(op))});
    }
    plan.sites[op].push_back(std::move(site));
    return {};
  }

  const Program &program;
  FusionPlan plan;
  DenseMap<Value, std::vector<Use>> uses;
};

} // namespace

Value originOf(ReshapeOp reshape) {
  while (auto earlier = reshape.getSource().getDefiningOp<ReshapeOp>())
    reshape = earlier;
  return reshape.getSource();
}

Result<FusionPlan> planFusion(const Program &program) { return Planner(program).run(); }

} // namespace tw::graph
