// Once a matmul has its orientation (MatmulOrientation.h), its loops take one of five forms:
//
//   deep       The result is small and the depth long. Threads share out the depth.
//   resident   The wide operand fits in cache as it is. Each tile takes its whole depth.
//   streamed   There are too few rows to repay packing. The wide operand is read once, a few of its
//              rows at a time, which the hardware prefetches well.
//   packed     A block of the wide operand is packed into L2, and all rows pass over it.
//   weights    The wide operand is a large constant, packed already. A block of rows passes over
//              each panel of it, and fetches the next meanwhile.
//
// Narrow factors have to be converted: floats are widened, and integers grouped into words. Packing
// does that once, so both of those operands are packed wherever they are used often enough.
#include "backend/cpu/MatmulOrientation.h"
#include "backend/cpu/RegisterTile.h"
#include "backend/cpu/SearchSpace.h"
#include "graph/KernelConstants.h"
#include "tile/Words.h"

#include <numeric>

namespace tw::cpu {
namespace {

constexpr double kCyclesForAThreadToJoin = 1000;

/// Up to this many, a register tile has all rows, and room to be wider.
constexpr int64_t kFewestRows = 4;
constexpr int64_t kStreamedDepth = 12;
constexpr int64_t kTermsWorthAPart = 48; // for each row
constexpr int64_t kPageBytes = 4096;
/// In steps of 4 bytes. Deep blocks visit the result seldom, and a tile's rows still fit in L1.
constexpr int64_t kPackedDepth = 1280;
/// Packing an operand, or only reading it, takes as long as multiplying it with this many rows.
constexpr int64_t kRowsWorthAPack = 8;
constexpr int64_t kRowsWorthARead = 2;
/// Where two threads' columns meet in a row, each one's prefetcher takes lines from the other.
constexpr int64_t kTermsWorthASeam = 4096;
constexpr int64_t kMostPackedRows = 1024;
/// The longest share of a symbolic side that takes no more scratch for being longer.
constexpr int64_t kLongestShare = 4096;
/// So many rows stay near the core, and hide all the time that a panel of weights takes to arrive.
constexpr int64_t kRowsForWeights = 288;
/// An epilogue that costs more would crowd the accumulators out of their registers.
constexpr int64_t kCheapEpilogue = 10;

enum class Form : uint8_t { Deep, Resident, Streamed, Packed, Weights };

class MatmulPlanner {
public:
  MatmulPlanner(const kernel::Kernel &kernel, const Machine &machine, std::optional<int64_t> rows)
      : kernel(kernel), dot(*kernel.contraction()), axes(kernel.axes()), machine(machine),
        lanes(lanesOf(kernel, machine.chip)), bytes(graph::storageBytes(dot.lhs.getType())),
        depth(estimate(axes[dot.depth])), row(sideOf(dot.row, dot.lhs, Packed::Lhs)),
        column(sideOf(dot.column, dot.rhs, Packed::Rhs)) {
    row.size = rows.value_or(row.size);
    if (const auto words = tile::wordFormOf(kernel, machine.wordDots))
      group = words->group();
    converts = group > 1 || (isFloat() && (dot.lhsFactor != dot.lhs || dot.rhsFactor != dot.rhs));
    stepBytes = converts ? graph::storageBytes(dot.reduce.getType()) : bytes;
  }

  std::array<Orientation, 3> orientations() const {
    return orientationsOf(row, column, {depth, group, bytes, lanes}, machine.chip);
  }

  Schedule plan() {
    const Orientation cheapest = std::ranges::min(orientations(), {}, &Orientation::cycles);
    return plan(cheapest, formFor(cheapest));
  }

  Schedule plan(const Orientation &orientation, Form form) {
    best = orientation;
    schedule = {.vectorAxis = best.isAlongDepth ? axes[dot.depth].name : best.wide.axis->name};
    if (form == Form::Deep)
      planDeep();
    else if (form == Form::Resident)
      planResident();
    else if (form == Form::Streamed)
      planStreamed();
    else if (form == Form::Weights)
      planWeights();
    else
      planPacked();
    return schedule;
  }

  bool allows(const Orientation &plan, Form form) const {
    if (form == Form::Weights)
      return hasThreeAxes() && !plan.isAlongDepth && !converts && plan.tall.isContiguousInDepth &&
             comesFromMemory(plan.wide.operand == Packed::Lhs ? dot.lhs : dot.rhs,
                             plan.wide.size * depth, machine.chip);
    return std::isfinite(plan.cycles) &&
           (form == Form::Packed || (form == Form::Deep ? hasThreeAxes() : plan.isReadable()));
  }

private:
  Form formFor(const Orientation &plan) const {
    const bool staysNear = plan.wide.size * depth * bytes <= machine.chip.level1Bytes ||
                           plan.wide.size <= 2 * plan.wide.tile;
    // Bytes that are widened ahead of time are twice as much to read.
    const bool isPrepacked = plan.wide.isConstant && (bytes != 1 || group != 2);
    if (isDeep())
      return Form::Deep;
    if (allows(plan, Form::Weights))
      return Form::Weights;
    if (plan.isReadable() && (plan.isAlongDepth || (staysNear && !converts)))
      return Form::Resident;
    if (plan.isReadable() && plan.tall.size <= kFewRows && !staysNear && !isPrepacked)
      return Form::Streamed;
    return Form::Packed;
  }

  /// There are no batches, and the depth is the only reduced axis.
  bool hasThreeAxes() const { return axes.size() == 3; }

  Side sideOf(int axis, kernel::ReadOp read, Packed operand) const {
    const bool isSingle = axes[axis].size == 1;
    return {&axes[axis],
            operand,
            estimate(axes[axis]),
            isSingle || kernel::strideOf(read, axis) == 1,
            kernel::strideOf(read, dot.depth) == 1,
            isSingle || kernel::strideOf(kernel.write(), axis) == 1,
            kernel::readsConstant(read)};
  }

  Loop &addLoop(const Side &side, int64_t step) { return addLoop(*side.axis, step); }
  Loop &addLoop(const Axis &axis, int64_t step) {
    return schedule.nest.loops.emplace_back(Loop{axis.name, step});
  }

  /// Spreads the batches, and then `sides`, over the threads. Leaves one batch to the loops below.
  void addProgramLoops(std::initializer_list<Side> sides) {
    std::vector<OuterAxis> outer;
    outer.reserve(dot.row + sides.size());
    for (int axis = 0; axis < dot.row; ++axis)
      outer.push_back({&axes[axis], estimate(axes[axis]), 1});
    double cycles = best.cycles * reducedRepeats();
    for (const Side &side : sides) {
      outer.push_back({side.axis, side.size, side.tile});
      cycles /= static_cast<double>(side.size);
    }
    addParallelLoops(schedule.nest, outer, cycles, machine.threads);
    for (int axis = 0; axis < dot.row; ++axis)
      addLoop(axes[axis], 1);
  }

  /// Where `side` is symbolic, has its parallel loop cut it into equal shares when its size is
  /// known.
  void shareOut(const Side &side, int64_t shares, int64_t longest) {
    for (Loop &loop : schedule.nest.loops)
      if (loop.axis == side.axis->name && !side.axis->size.constant())
        loop = {.axis = loop.axis,
                .step = std::max<int64_t>(longest / side.tile, 1) * side.tile,
                .parallel = true,
                .shares = shares,
                .unit = side.tile};
  }

  double reducedRepeats() const {
    double repeats = 1;
    for (int axis = dot.column + 1; axis < dot.depth; ++axis)
      repeats *= static_cast<double>(estimate(axes[axis]));
    return repeats;
  }

  void addEarlierReducedLoops() {
    for (int axis = dot.column + 1; axis < dot.depth; ++axis)
      addLoop(axes[axis], 1).buffer = true;
  }

  /// The loop over the rows of tiles. A costly epilogue waits until a row is done.
  Loop &addTallLoop() {
    Loop &loop = addLoop(best.tall, best.tall.tile);
    loop.buffer = hasCostlyEpilogue();
    return loop;
  }

  /// A short sum does not hide the wait for the lines of a large result.
  bool waitsForResults() const {
    return depth <= kTermsInABlock && !best.isAlongDepth && best.tall.operand == Packed::Lhs &&
           best.wide.size >= 4 * lanes &&
           best.tall.size * best.wide.size * stepBytes >= machine.chip.level2Bytes;
  }

  bool hasCostlyEpilogue() const { return kernel.cost(kernel.write().getValue()) > kCheapEpilogue; }

  /// A tile with few results needs several sums for each, to cover the latency.
  int64_t depthTile() const {
    return best.isAlongDepth ? lanes * std::max<int64_t>(1, 4 / (best.tall.tile * best.wide.tile))
                             : group;
  }
  /// LLVM would reorder the adds of unrolled integer sums, and run out of registers.
  int64_t unroll() const { return best.isAlongDepth || !isFloat() ? 1 : 4; }
  bool isFloat() const { return mlir::isa<mlir::FloatType>(dot.lhsFactor.getType()); }

  bool isDeep() const {
    const double side = static_cast<double>(std::max(row.size, column.size));
    return hasThreeAxes() && static_cast<double>(depth) > 16 * side &&
           side * side * static_cast<double>(bytes) <=
               static_cast<double>(machine.chip.level2Bytes) / 4 &&
           (row.size + column.size) * depth * bytes > machine.chip.level2Bytes / 2;
  }

  void planDeep() {
    const int64_t block = kTermsInABlock * depthTile();
    addSplitLoop(schedule.nest, axes[dot.depth], machine.threads, depthTile(),
                 kTermsInABlock * block);
    addLoop(best.tall, roundUp(best.tall.size, best.tall.tile));
    addLoop(best.wide, roundUp(best.wide.size, best.wide.tile)).buffer = true;
    Loop &blocks = addLoop(axes[dot.depth], block);
    if (converts && !best.isAlongDepth)
      blocks.pack = {Packed::Lhs, Packed::Rhs};
    else if (!best.isReadable())
      blocks.pack = {best.wide.operand};
    addLoop(best.tall, best.tall.tile);
    addLoop(best.wide, best.wide.tile);
    addLoop(axes[dot.depth], depthTile()).unroll = unroll();
  }

  /// Of two short programs the caller's starts first, so it takes more rows. A lower tile may let
  /// the two end together. With more programs one step cannot favour the first alone.
  void balanceTwoPrograms() {
    std::vector<Loop> &loops = schedule.nest.loops;
    const int64_t rows = best.tall.size;
    if (!hasThreeAxes() || best.isAlongDepth || loops.size() != 1 || best.tall.axis->size != rows ||
        ceilDiv(rows, loops.front().step) != 2)
      return;
    double least = INFINITY;
    for (int64_t height = best.tall.tile; height > 0; --height) {
      const auto cyclesFor = [&](int64_t share) {
        return static_cast<double>(depth) * cyclesOf({height, best.wide.tile / lanes}, share,
                                                     ceilDiv(best.wide.size, lanes), false);
      };
      for (int64_t first = roundUp(ceilDiv(rows, 2), height); first < rows; first += height)
        if (const double cycles =
                std::max(cyclesFor(first), cyclesFor(rows - first) + kCyclesForAThreadToJoin);
            cycles < least) {
          least = cycles;
          loops.front().step = first;
          best.tall.tile = height;
        }
    }
  }

  void planResident() {
    addProgramLoops({best.tall, best.wide});
    balanceTwoPrograms();
    addTallLoop().prefetch = waitsForResults();
    addLoop(best.wide, best.wide.tile);
    addEarlierReducedLoops();
    addReductionLoops(schedule.nest, axes[dot.depth], depthTile(), unroll());
  }

  /// `side`, cut evenly into blocks of at most `most`, and into a multiple of `parts` of them.
  static Side inBlocks(Side side, int64_t most, int64_t parts) {
    const int64_t tiles = ceilDiv(side.size, side.tile);
    const int64_t blocks = roundUp(
        most >= side.size ? 1 : ceilDiv(tiles, std::max<int64_t>(most / side.tile, 1)), parts);
    side.tile *= ceilDiv(tiles, blocks);
    return side;
  }

  /// How many parts each batch must have for all threads to get an equal share.
  int64_t partsForThreads() const {
    int64_t batches = 1;
    for (int axis = 0; axis < dot.row; ++axis)
      batches *= estimate(axes[axis]);
    return batches >= kProgramsForAThread * machine.threads
               ? 1
               : machine.threads / std::gcd(batches, machine.threads);
  }

  void planStreamed() {
    best.wide.tile = std::min(best.wide.tile, 4 * lanes); // Such short tiles overlap each other.
    // A thread reads fastest if it takes whole rows. That leaves it sums of its own to add to the
    // others', which pays if they are few. Otherwise it takes a long run of every row.
    const int64_t parts = partsForThreads();
    const bool isDepthFixed = axes[dot.depth].size.constant().has_value();
    // A symbolic depth may be long, and so is summed in parts anyway.
    const bool cutsDepth =
        hasThreeAxes() && (!isDepthFixed || (depth >= kTermsWorthAPart * best.tall.size * parts &&
                                             best.cycles > 8 * kCyclesForAProgram));
    const int64_t longest = machine.chip.level1Bytes / (best.tall.size * stepBytes);
    Side wide = inBlocks(best.wide, longest, cutsDepth ? 1 : parts);
    if (!wide.axis->size.constant())
      wide.tile = roundUp(longest, best.wide.tile);
    if (!cutsDepth || !isDepthFixed) {
      addProgramLoops({wide});
      shareOut(best.wide, cutsDepth ? 1 : parts, longest);
    }
    addSplitLoop(schedule.nest, axes[dot.depth], cutsDepth ? parts : 1, kStreamedDepth,
                 kStreamedDepth * kTermsInABlock);
    if (cutsDepth && !isDepthFixed) {
      schedule.nest.loops.back().shares = parts;
      schedule.nest.loops.back().unit = kTermsWorthAPart;
    }
    // Sums stay in the thread's L1: in the result, they would share prefetched lines with
    // another's.
    addLoop(wide, wide.tile).buffer = true;
    addEarlierReducedLoops();
    // Rows that are whole pages apart compete for one set of L1.
    const SizeExpr &stride =
        kernel::strideOf(wide.operand == Packed::Lhs ? dot.lhs : dot.rhs, dot.depth);
    const bool rowsCollide = (stride * bytes).divisor() % kPageBytes == 0;
    Loop &steps = addLoop(axes[dot.depth], rowsCollide && best.tall.size <= best.tall.tile
                                               ? kStreamedDepth / 3
                                               : kStreamedDepth);
    if (converts)
      steps.pack = {best.tall.operand};
    addLoop(best.wide, best.wide.tile);
    addLoop(best.tall, best.tall.tile);
    addLoop(axes[dot.depth], depthTile()).unroll = unroll();
  }

  struct Shares {
    Side tall;
    Side wide;
    int64_t down = 1;
    int64_t across = 1;
  };

  /// Cuts both sides so that each thread has an equal share. Each share of the rows packs the wide
  /// operand again, and each share of the wide side reads the rows again.
  Shares sharesOfThreads(bool packsTall) const {
    const int64_t parts = partsForThreads();
    Shares shares{best.tall, best.wide};
    double least = INFINITY;
    for (int64_t across = parts; across > 0; --across) {
      const Side wide = inBlocks(best.wide, best.wide.size, across);
      const Side tall =
          inBlocks(best.tall, packsTall ? kMostPackedRows : best.tall.size, parts / across);
      const auto rounds =
          ceilDiv(ceilDiv(wide.size, wide.tile) * ceilDiv(tall.size, tall.tile), parts);
      const double work =
          static_cast<double>(rounds * (tall.tile + kRowsWorthAPack)) *
          static_cast<double>(wide.tile + (packsTall ? kRowsWorthAPack : kRowsWorthARead) +
                              (across > 1 ? kTermsWorthASeam / depth : 0));
      if (parts % across == 0 && work < least) {
        least = work;
        shares = {tall, wide, parts / across, across};
      }
    }
    return shares;
  }

  int64_t depthOfABlock() const {
    const int64_t deepest = kPackedDepth * 4 / std::max<int64_t>(stepBytes, 4) * group;
    return axes[dot.depth].size.constant()
               ? roundUp(ceilDiv(depth, ceilDiv(depth, deepest)), 8 * depthTile())
               : deepest;
  }

  void planWeights() {
    const int64_t blockDepth = depthOfABlock();
    // A panel shares L1 with the rows. A costly epilogue needs a few vectors of each row to hide
    // its latency.
    const Side wide = inBlocks(best.wide,
                               std::max(machine.chip.level1Bytes / 2 / (blockDepth * stepBytes),
                                        hasCostlyEpilogue() ? 4 * lanes : 0),
                               1);
    const int64_t blocks = ceilDiv(wide.size, wide.tile);
    const int64_t down = blocks < 4 * machine.threads ? machine.threads : 1;
    addLoop(best.tall, inBlocks(best.tall, kRowsForWeights, down).tile).parallel = true;
    shareOut(best.tall, down, kRowsForWeights);
    Loop &panels = addLoop(wide, wide.tile);
    panels.parallel = panels.prefetch = true;
    addLoop(axes[dot.depth], blockDepth).pack = {wide.operand};
    addTallLoop();
    addLoop(wide, best.wide.tile);
    addLoop(axes[dot.depth], depthTile()).unroll = unroll();
  }

  void planPacked() {
    const int64_t blockDepth = depthOfABlock();
    // A block has to share L2 with the rows that pass over it, which it should use a few times.
    const int64_t eighth = machine.chip.level2Bytes / 8 / (blockDepth / group * stepBytes);
    const int64_t fitting = std::clamp(4 * best.wide.tile, 3 * eighth, 5 * eighth);
    const bool packsTall = !best.tall.isContiguousInDepth && best.wide.size > 2 * best.wide.tile;
    const auto [tall, share, down, across] = sharesOfThreads(packsTall);
    Side wide = best.wide;
    wide.size = share.tile;
    wide = inBlocks(wide, fitting, 1);
    addProgramLoops({tall, share});
    shareOut(best.tall, down, packsTall ? kMostPackedRows : kLongestShare);
    shareOut(best.wide, across, packsTall ? kLongestShare : wide.tile);

    if (packsTall) {
      addLoop(tall,
              tall.axis->size.constant() ? tall.tile : roundUp(kMostPackedRows, best.tall.tile));
      addLoop(share,
              share.axis->size.constant() ? share.tile : roundUp(kLongestShare, best.wide.tile));
      addEarlierReducedLoops();
      addLoop(axes[dot.depth], blockDepth).pack = {tall.operand};
      addLoop(wide, wide.tile).pack = {wide.operand};
    } else {
      // Within a share each block is a program too, so that a thread that is done can help another.
      const bool isSpread = llvm::any_of(schedule.nest.loops, [&](const Loop &loop) {
        return loop.parallel && loop.axis == wide.axis->name;
      });
      addLoop(wide, wide.tile).parallel = isSpread;
      addEarlierReducedLoops();
      addLoop(axes[dot.depth], blockDepth).pack = {wide.operand};
    }
    Loop &rows = addTallLoop();
    rows.prefetch = waitsForResults();
    if (converts && !packsTall && !best.isAlongDepth)
      rows.pack = {tall.operand};
    addLoop(wide, best.wide.tile);
    addLoop(axes[dot.depth], depthTile()).unroll = unroll();
  }

  const kernel::Kernel &kernel;
  kernel::Contraction dot;
  const std::vector<Axis> &axes;
  const Machine &machine;
  int64_t lanes;
  int64_t bytes;
  int64_t depth;
  /// Each step of a register tile takes `group` terms, and `stepBytes` of each packed operand.
  int64_t group = 1;
  int64_t stepBytes = 0;
  bool converts = false;
  Side row;
  Side column;
  Orientation best{};
  Schedule schedule;
};

} // namespace

std::vector<Schedule> matmulForms(const kernel::Kernel &kernel, const Machine &machine) {
  std::vector<Schedule> forms;
  MatmulPlanner planner(kernel, machine, std::nullopt);
  for (const Orientation &orientation : planner.orientations())
    for (const Form form :
         {Form::Deep, Form::Resident, Form::Streamed, Form::Packed, Form::Weights})
      if (planner.allows(orientation, form))
        forms.push_back(planner.plan(orientation, form));
  return forms;
}

std::vector<GuardedSchedule> matmulSchedules(const kernel::Kernel &kernel, const Machine &machine) {
  std::vector<GuardedSchedule> schedules;
  const kernel::Contraction &dot = *kernel.contraction();
  // Packed weights serve any number of rows, and each other schedule would store them again.
  if (const SizeExpr &rows = kernel.axes()[dot.row].size;
      !rows.constant() && !kernel::readsConstant(dot.rhs))
    for (const int64_t most : {kFewestRows, kFewRows})
      schedules.push_back(
          {{Guard{Guard::Kind::AtMost, rows, most}}, MatmulPlanner(kernel, machine, most).plan()});
  schedules.push_back({{}, MatmulPlanner(kernel, machine, std::nullopt).plan()});
  return schedules;
}

} // namespace tw::cpu
