#include "graph/fusion/Grouping.h"

#include "graph/Diagnostics.h"
#include "graph/Indirect.h"
#include "graph/fusion/Axes.h"
#include "graph/fusion/Ops.h"

#include <bit>

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::graph {
namespace {

/// Keeps compile time linear in the program, and a kernel's parameters within a GPU's limit.
constexpr int kMaxOpsInGroup = 128;
/// An op up to this cost is cheaper to compute again than to store and load.
constexpr int64_t kCheapCost = 4;

/// A dot reads each element of an operand many times, so the operand has to be in memory. The rows
/// of an inner dot are the exception, since they are prepared once for the whole reduction.
/// So is an operand that a schedule computes as it packs.
enum class Feeds : uint8_t { NoDot, Packing, InnerRows, Dot };

struct Use {
  int group;
  Indices indices;
  AxisSet walkedAxes; // by the stage that wants the value
  Feeds feeds = Feeds::NoDot;
};

enum class Join : uint8_t { None, Plain, FurtherPass, InnerDot, SoftmaxDot };

bool hasSchedule(Operation *op) { return op->hasAttr(kernel::kScheduleAttr); }

/// It is neither a view nor data.
bool isComputation(Operation *op) {
  return isa_and_present<linalg::GenericOp, ConcatOp, ScanOp, indirect::SortRowsOp,
                         indirect::ScatterOp>(op);
}

class Planner {
public:
  Planner(const Program &program, const Vetoes &vetoes, const FusedOperands &fused)
      : program(program), vetoes(vetoes), fused(fused), plan{Placements(program)} {}

  Result<FusionPlan> run() {
    Block &body = program.function().front();
    findSoftmaxDots(body);
    placeResults(body.getTerminator()->getOperands());
    for (Operation &op : llvm::reverse(body.without_terminator())) {
      if (auto scalar = dyn_cast<tensor::ExtractOp>(op))
        plan.sources.try_emplace(scalar, plan.placements.store(scalar.getTensor()));
      if (auto refuse = dyn_cast<RefuseOp>(op))
        computeInto(refuse.getCondition(), plan.placements.addFault(refuse.getMessageAttr()));
      if (!isView(&op) && !isComputation(&op))
        continue;
      if (Status status = visit(&op); !status)
        return Failure(status.error()).at(sourceLocationOf(op.getLoc()));
    }
    return std::move(plan);
  }

private:
  void findSoftmaxDots(Block &body) {
    for (linalg::GenericOp op : body.getOps<linalg::GenericOp>()) {
      if (!isContraction(op) || vetoes.softmaxDots.contains(op) || hasSchedule(op))
        continue;
      if (const std::optional<SoftmaxDot> found = findSoftmaxDot(op)) {
        weights.insert(found->weights);
        for (Operation *member : {op.getOperation(), found->maximum, found->division})
          softmaxDotOf[member] = op;
        for (Operation *sum : found->sums)
          softmaxDotOf[sum] = op;
      }
    }
  }

  /// A computed result is stored straight into its array. Any other is copied there.
  void placeResults(ValueRange results) {
    for (auto [index, value] : llvm::enumerate(results)) {
      const Parameter &result = program.signature.results[index];
      const Placement placement = Placements::ofResult(index, result);
      const bool isComputed =
          isComputation(value.getDefiningOp()) ||
          (value.getDefiningOp<ReshapeOp>() && result.strides == rowMajorStrides(result.shape));
      if (!isComputed || !plan.placements.add(value, placement))
        computeInto(value, placement);
    }
  }

  Use addGroup(Value root, const Placement &destination) {
    Group &group = plan.groups.emplace_back(Group{.root = root, .destination = destination});
    for (const SizeExpr &size : shapeOf(root.getType()))
      group.rootIndices.push_back(size == 1 ? 0
                                            : axisIndex(std::countr_zero(addAxes(group, {size}))));
    wantedBy.emplace_back().insert(root);
    return {static_cast<int>(plan.groups.size()) - 1, group.rootIndices, allAxes(group)};
  }

  void want(Value value, const Use &use) {
    uses[value].push_back(use);
    wantedBy[use.group].insert(value);
  }

  void computeInto(Value value, const Placement &destination) {
    want(value, addGroup(value, destination));
  }

  /// What has to be stored anyway is stored right there. Not if a reduction reads it: a GPU does
  /// not read ahead in the buffer that a kernel writes.
  void putInto(Value value, const Placement &destination) {
    const auto reduces = [](Operation *user) {
      auto nest = dyn_cast<linalg::LinalgOp>(user);
      return nest && nest.getNumReductionLoops() > 0;
    };
    if (!isa_and_present<ConcatOp, indirect::ScatterOp>(value.getDefiningOp()) ||
        llvm::any_of(value.getUsers(), reduces) || !plan.placements.add(value, destination))
      computeInto(value, destination);
  }

  /// The uses of a value, with those at the same place merged.
  std::vector<Use> distinctUses(Value value) {
    std::map<std::pair<int, Indices>, Use> merged;
    for (const Use &use : uses.lookup(value)) {
      Use &known = merged.try_emplace({use.group, use.indices}, use).first->second;
      known.walkedAxes |= use.walkedAxes;
      known.feeds = std::max(known.feeds, use.feeds);
    }
    auto values = llvm::make_second_range(merged);
    return {values.begin(), values.end()};
  }

  Status visit(Operation *op) {
    const Value value = op->getResult(0);
    std::vector<Use> wanted = distinctUses(value);
    const bool hasPlace = plan.placements.find(value) != nullptr;
    if (wanted.empty() && !hasPlace)
      return {};
    const bool isPlaced = hasPlace || op->hasAttr(kStoredAttr);
    if (cast<RankedTensorType>(value.getType()).getRank() > static_cast<int64_t>(kMaxLoops))
      return fail(ErrorKind::Unsupported, "a tensor may have up to {} dimensions", kMaxLoops);
    auto inOwnGroup = [&] { return addGroup(value, plan.placements.store(value)); };

    if (auto reshape = dyn_cast<ReshapeOp>(op)) {
      visitReshape(reshape, wanted, isPlaced);
    } else if (auto concat = dyn_cast<ConcatOp>(op)) {
      visitConcat(concat);
    } else if (auto scan = dyn_cast<ScanOp>(op)) {
      addSite(scan, !isPlaced && joins(scan, wanted) ? wanted.front() : inOwnGroup());
    } else if (auto sort = dyn_cast<indirect::SortRowsOp>(op)) {
      addIndirectGroup(op, sort.getKeys(), /*dim=*/1);
    } else if (auto scatter = dyn_cast<indirect::ScatterOp>(op)) {
      addIndirectGroup(op, {scatter.getIndices(), scatter.getUpdates()}, scatter.getDim());
      computeInto(scatter.getBase(), plan.placements.store(value)); // which runs before it
    } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
      TW_TRY(const Shape sizes, loopSizes(generic));
      Join join = isPlaced || hasSchedule(op)
                      ? Join::None
                      : joinOf(generic, reducedSizes(generic, sizes), wanted);
      if (join == Join::None) {
        wanted = {inOwnGroup()};
        join = isContraction(generic) && softmaxDotOf.contains(op) ? Join::SoftmaxDot : Join::Plain;
      }
      for (const Use &use : wanted)
        TW_CHECK(addSite(generic, sizes, use, join));
    } else {
      for (const Use &use : isPlaced ? std::vector{inOwnGroup()} : wanted)
        addViewSite(op, use);
    }
    return {};
  }

  void addViewSite(Operation *op, Use use) {
    Site &site = plan.sites[op].emplace_back(Site{use.group, use.indices});
    auto slice = dyn_cast<SliceOp>(op);
    if (!slice)
      return;
    use.indices = site.operands.emplace_back(indicesBeforeSlice(slice, use.indices));
    if (slice.getPadding())
      plan.sources.try_emplace(op, plan.placements.storeBehindViews(slice.getSource()));
    else
      want(slice.getSource(), use);
  }

  /// The group walks `inputs`, which have one shape, as a scan along `dim` would.
  void addIndirectGroup(Operation *op, ValueRange inputs, size_t dim) {
    Use use = addGroup(inputs.front(), plan.placements.store(op->getResult(0)));
    Group &group = plan.groups[use.group];
    if (use.indices[dim] == 0)
      use.indices[dim] = axisIndex(std::countr_zero(addAxes(group, {1})));
    group.root = op->getResult(0);
    group.rootIndices = use.indices;
    group.reducedAxes = axesIn({use.indices[dim]});
    group.hasScan = true;
    plan.sites[op].push_back({use.group, use.indices});
    if (isa<indirect::SortRowsOp>(op)) // Wider types beside its keys would shorten its vectors.
      use.feeds = Feeds::Dot;
    for (const Value input : inputs)
      want(input, use);
  }

  /// Each input is computed straight into its part of the result.
  void visitConcat(ConcatOp concat) {
    Placement part = plan.placements.store(concat);
    for (const Value input : concat.getInputs()) {
      putInto(input, part);
      part.offset =
          part.offset + shapeOf(input.getType())[concat.getDim()] * part.strides[concat.getDim()];
    }
  }

  void visitReshape(ReshapeOp reshape, const std::vector<Use> &wanted, bool isPlaced) {
    const Value origin = originOf(reshape);
    const Shape from = shapeOf(origin.getType());
    const Shape to = shapeOf(reshape.getType());
    auto passOn = [&](Use use, const Indices &before) {
      plan.sites[reshape].push_back({use.group, std::exchange(use.indices, before), {}, {before}});
      want(origin, use);
    };

    const Placement *placed = plan.placements.find(origin);
    if (!isPlaced && reshapesLinearly(from, to, placed != nullptr ? &placed->strides : nullptr)) {
      for (const Use &use : wanted)
        passOn(use, indicesBeforeReshape(from, to, use.indices));
    } else if (!isPlaced && wanted.size() == 1 &&
               canSplitAxes(plan.groups[wanted.front().group], from, to, wanted.front().indices)) {
      const Indices before = splitAxes(from, to, wanted.front());
      passOn(distinctUses(reshape).front(), before);
    } else {
      putInto(origin, plan.placements.storeReshaped(reshape));
    }
  }

  /// Gives the indices into `from`.
  Indices splitAxes(const Shape &from, const Shape &to, const Use &use) {
    Indices before = indicesBeforeReshape(from, to, use.indices);
    for (const Run &run : matchingRuns(from, to)) {
      if (run.from.size() < 2)
        continue;
      const SizeExpr &index = use.indices[run.to[0]];
      const Shape sizes = sizesOf(from, run.from);
      std::optional<Indices> parts = partsOf(plan.groups[use.group], index, sizes);
      if (!parts)
        parts = splitAxis(use.group, std::countr_zero(axesIn({index})), sizes);
      for (auto [dim, part] : llvm::zip(run.from, *parts))
        before[dim] = part;
    }
    return before;
  }

  Indices splitAxis(int number, int axis, const Shape &sizes) {
    Group &group = plan.groups[number];
    group.axisSizes[axis] = sizes.front();
    Indices parts{axisIndex(axis)};
    SizeExpr merged = parts.front();
    for (const SizeExpr &size : ArrayRef(sizes).drop_front())
      merged =
          merged * size + parts.emplace_back(axisIndex(std::countr_zero(addAxes(group, {size}))));
    replaceAxis(number, axis, merged);
    return parts;
  }

  void replaceAxis(int group, int axis, const SizeExpr &replacement) {
    auto update = [&](Indices &indices) {
      for (SizeExpr &index : indices)
        index = index + coefficientsOf(index, kMaxLoops)[axis] * (replacement - axisIndex(axis));
    };
    update(plan.groups[group].rootIndices);
    for (const Value value : wantedBy[group]) {
      for (Use &use : uses[value])
        if (use.group == group) {
          update(use.indices);
          use.walkedAxes |= (use.walkedAxes & axisBit(axis)) != 0 ? axesIn({replacement}) : 0;
        }
      if (const auto sites = plan.sites.find(value.getDefiningOp()); sites != plan.sites.end())
        for (Site &site : sites->second)
          if (site.group == group) {
            update(site.result);
            update(site.loops);
            llvm::for_each(site.operands, update);
          }
    }
  }

  /// Whether `use` takes each element of `op` once, and no part of it twice or not at all.
  bool takesAllOnce(Operation *op, const Use &use) const {
    return elementCount(sizesOf(plan.groups[use.group], axesIn(use.indices))) ==
           elementCount(shapeOf(op->getResult(0).getType()));
  }

  bool joins(ScanOp scan, const std::vector<Use> &wanted) const {
    const Use &use = wanted.front();
    const Group &group = plan.groups[use.group];
    const SizeExpr &index = use.indices[scan.getDim()];
    return wanted.size() == 1 && group.reducedAxes == 0 && axesIn(use.indices) == allAxes(group) &&
           wholeAxis(group, index, shapeOf(scan.getType())[scan.getDim()]) &&
           usesAxisOnce(use.indices, index);
  }

  void addSite(ScanOp scan, const Use &use) {
    Site site{use.group, use.indices, {}, {use.indices}};
    if (const AxisSet axis = axesIn({use.indices[scan.getDim()]}); axis != 0) {
      Group &group = plan.groups[use.group];
      group.reducedAxes = axis;
      group.hasScan = true;
      site.walks = Site::Walk::ReducedAxes;
    }
    plan.sites[scan].push_back(site);
    want(scan.getSource(), use);
  }

  Join joinOf(linalg::GenericOp op, const Shape &reduced, const std::vector<Use> &wanted) const {
    const bool feedsDot = llvm::any_of(wanted, [](auto &use) { return use.feeds == Feeds::Dot; });
    if (llvm::any_of(wanted, [&](auto &use) { return plan.groups[use.group].scheduled; }) &&
        llvm::none_of(wanted, [](auto &use) { return use.feeds == Feeds::Packing; }))
      return isView(op) ? Join::Plain : Join::None;
    if (isView(op) || (feedsDot ? isWidening(op) : isPattern(op) && bodyCost(op) <= kCheapCost))
      return Join::Plain;
    const Use &use = wanted.front();
    // A cheap op may be computed at two places of one group, as in `h + h.T`.
    const bool isShared =
        wanted.size() > 1 && (wanted.size() > 2 || wanted.back().group != use.group ||
                              !reduced.empty() || bodyCost(op) > kCheapCost);
    if (isShared || feedsDot || plan.groups[use.group].opCount >= kMaxOpsInGroup)
      return Join::None;
    if (reduced.empty())
      return joinsElementwise(op, use) ? Join::Plain : Join::None;
    return use.feeds == Feeds::NoDot && takesAllOnce(op, use) ? joinOfReduction(op, reduced, use)
                                                              : Join::None;
  }

  bool joinsElementwise(linalg::GenericOp op, const Use &use) const {
    const Group &group = plan.groups[use.group];
    const AxisSet own = axesIn(use.indices);
    const AxisSet repeatedAlong = use.walkedAxes & ~own;
    // What ends attention stays with it, and what ends a reduction that is stored stays with that.
    if (softmaxDotOf.contains(op) && (group.reducedAxes != 0 || repeatedAlong != 0))
      return false;
    if (repeatedAlong != 0 && llvm::any_of(op.getDpsInputs(), [&](Value input) {
          auto reshape = input.getDefiningOp<ReshapeOp>();
          return vetoes.joins.contains((reshape ? originOf(reshape) : input).getDefiningOp());
        }))
      return false;
    if (bodyCost(op) <= kCheapCost || use.feeds == Feeds::Packing)
      return true;
    // Overlapping windows would compute it again. Along an inner axis that it does not vary on, a
    // value is computed once for a whole row.
    const bool isInWindows = llvm::any_of(use.indices, [&](const SizeExpr &index) {
      const AxisSet axes = axesIn({index});
      return (axes & group.reducedAxes) != 0 && (axes & ~group.reducedAxes) != 0;
    });
    return use.feeds == Feeds::NoDot && (!isInWindows || takesAllOnce(op, use)) &&
           std::countr_zero(repeatedAlong) >= llvm::bit_width(own);
  }

  Join joinOfReduction(linalg::GenericOp op, const Shape &reduced, const Use &use) const {
    const Group &group = plan.groups[use.group];
    const AxisSet own = axesIn(use.indices);
    const AxisSet others = allAxes(group) & ~own;
    if (group.hasScan)
      return Join::None;

    const bool isFirst = group.reducedAxes == 0;
    if (Operation *dot = softmaxDotOf.lookup(op);
        dot != nullptr && reduced.size() == 1 && (own & group.reducedAxes) == 0 &&
        (op != dot || (others & ~group.reducedAxes) == 0) &&
        (isFirst ? op == dot || others != 0
                 : group.softmaxDot == dot && sizesOf(group, group.reducedAxes) == reduced))
      return Join::SoftmaxDot;
    if (isFirst && others == 0)
      return Join::Plain;
    if (vetoes.joins.contains(op))
      return Join::None;

    if (isContraction(op)) {
      const bool isTerm = std::has_single_bit(group.reducedAxes) &&
                          (own & group.reducedAxes) != 0 &&
                          (axesIn(group.rootIndices) & group.reducedAxes) == 0;
      const bool fits = group.softmaxDot != nullptr || (others == 0 && !group.hasContraction);
      return isTerm && fits && reduced.size() == 1 && group.innerDot == nullptr ? Join::InnerDot
                                                                                : Join::None;
    }
    // Without an outer axis the write would lose its parallelism.
    return !group.hasContraction && group.softmaxDot == nullptr &&
                   sizesOf(group, others) == reduced &&
                   (isFirst ? own != 0 : group.reducedAxes == others)
               ? Join::FurtherPass
               : Join::None;
  }

  /// Gives the axes that a reduction walks in its group.
  AxisSet enterReduction(linalg::GenericOp op, const Shape &reduced, const Use &use, Join join) {
    Group &group = plan.groups[use.group];
    if (join == Join::InnerDot) {
      group.innerDot = op;
      return group.innerAxis = addAxes(group, reduced);
    }
    group.hasContraction |= isContraction(op);
    if (join == Join::FurtherPass) {
      group.furtherPasses.push_back(op);
      return group.reducedAxes = allAxes(group) & ~axesIn(use.indices);
    }
    if (join == Join::SoftmaxDot)
      group.softmaxDot = softmaxDotOf.lookup(op);
    if (group.reducedAxes == 0)
      group.reducedAxes = addAxes(group, reduced);
    return group.reducedAxes;
  }

  bool fuses(int number, OpOperand &operand) {
    Group &group = plan.groups[number];
    const std::set<Packed> wanted = fused.lookup(group.root);
    group.hasFusedProducer |= !wanted.empty();
    return wanted.contains(operand.getOperandNumber() == 0 ? Packed::Lhs : Packed::Rhs);
  }

  Status addSite(linalg::GenericOp op, const Shape &sizes, const Use &use, Join join) {
    plan.groups[use.group].opCount += isView(op) ? 0 : 1;
    Site site{use.group, use.indices, loopsAt(op, use.indices)};
    AxisSet walked = 0;
    if (const Shape reduced = reducedSizes(op, sizes); !reduced.empty()) {
      site.walks = join == Join::InnerDot ? Site::Walk::InnerAxis : Site::Walk::ReducedAxes;
      walked = enterReduction(op, reduced, use, join);
      AxisSet unused = walked;
      for (auto [kind, size, index] : llvm::zip(op.getIteratorTypesArray(), sizes, site.loops))
        if (kind == utils::IteratorType::reduction && size != 1) {
          index = axisIndex(std::countr_zero(unused));
          unused &= unused - 1;
        }
    }

    if (hasSchedule(op)) {
      plan.groups[use.group].scheduled = op;
      plan.groups[use.group].scheduledLoops = site.loops;
    }

    for (OpOperand &operand : op->getOpOperands()) {
      std::optional<Indices> indices = applyMap(op.getMatchingIndexingMap(&operand), site.loops);
      if (!indices)
        return fail(ErrorKind::Unsupported, "indexing maps must be linear, and {} is not",
                    printed(op.getMatchingIndexingMap(&operand)));
      site.operands.push_back(*indices);
      if (!op.payloadUsesValueFromOperand(&operand))
        continue;
      Use next{use.group, *indices, use.walkedAxes, use.feeds};
      if (walked != 0 && op.isDpsInput(&operand)) {
        next.walkedAxes = axesIn(use.indices) | walked;
        if (join == Join::SoftmaxDot && weights.contains(&operand))
          next.walkedAxes = axesIn(*indices);
        else if (join == Join::InnerDot &&
                 (axesIn(*indices) & plan.groups[use.group].reducedAxes) == 0)
          next.feeds = Feeds::InnerRows;
        else if (isContraction(op))
          next.feeds = fuses(use.group, operand) ? Feeds::Packing : Feeds::Dot;
      }
      want(operand.get(), next);
    }
    for (tensor::ExtractOp extract : op.getBody()->getOps<tensor::ExtractOp>())
      plan.sources.try_emplace(extract, plan.placements.storeBehindViews(extract.getTensor()));
    plan.sites[op].push_back(std::move(site));
    return {};
  }

  const Program &program;
  const Vetoes &vetoes;
  const FusedOperands &fused;
  FusionPlan plan;
  DenseMap<Value, std::vector<Use>> uses;
  std::vector<SetVector<Value>> wantedBy; // for each group
  /// The contraction that each op of a promising softmax leads to, and the operands that they feed.
  DenseMap<Operation *, Operation *> softmaxDotOf;
  DenseSet<OpOperand *> weights;
};

} // namespace

Result<FusionPlan> planFusion(const Program &program, const Vetoes &vetoes,
                              const FusedOperands &fused) {
  return Planner(program, vetoes, fused).run();
}

} // namespace tw::graph
