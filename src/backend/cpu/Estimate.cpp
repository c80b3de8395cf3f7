// A schedule's cycles, roughly: its tiles' arithmetic, what it moves between the caches, what it
// packs, and how evenly its programs spread over the threads.
#include "backend/cpu/RegisterTile.h"
#include "backend/cpu/SearchSpace.h"
#include "graph/KernelConstants.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr double kLineBytes = 64;
/// For what misses L1, and L2. Much of that overlaps with arithmetic.
constexpr double kCyclesForANearByte = 1.0 / 64;
constexpr double kCyclesForAFarByte = 1.0 / 24;
constexpr double kCyclesToCopyElement = 0.2;
constexpr double kCyclesToRearrangeElement = 0.7;
constexpr double kCyclesForATile = 2;
constexpr double kCyclesToClaimProgram = 40;
/// Tiles are unrolled in full, and more vectors than this in a body take long to compile.
constexpr int64_t kMostVectorsInABody = 128;

class Estimator {
public:
  Estimator(const Schedule &schedule, const kernel::Kernel &kernel, const Machine &machine)
      : schedule(schedule), loops(schedule.nest.loops), kernel(kernel), machine(machine),
        lanes(lanesOf(kernel, machine.chip)), vector(*kernel.space().find(schedule.vectorAxis)),
        dot(registerDotOf(kernel)) {
    for (size_t level = 0; level <= loops.size(); ++level) {
      std::vector<int64_t> &lengths = ranges.emplace_back();
      for (const Axis &axis : kernel.axes())
        lengths.push_back(rangeAt(schedule, level, axis));
    }
  }

  double cycles() const {
    int64_t copies = 1;
    double programs = 1;
    const Loop *splitting = splittingLoop(schedule, kernel.space());
    for (auto [level, loop] : llvm::enumerate(loops)) {
      copies *= std::min(loop.unroll, tripsOf(level));
      if (loop.parallel && (!kernel.axes()[axisOf(level)].isReduced || &loop == splitting))
        programs *= static_cast<double>(tripsOf(level));
    }
    if (copies * vectorsInATile() > kMostVectorsInABody)
      return kRuledOut;
    const double work = (dot != nullptr ? dotCycles() : streamingCycles()) + packingCycles() +
                        kCyclesForANearByte * bytesMissing(machine.chip.level1Bytes) +
                        kCyclesForAFarByte * bytesMissing(machine.chip.level2Bytes);
    const double rounds = std::ceil(programs / machine.threads);
    return rounds * (work / programs + kCyclesToClaimProgram) +
           (programs > 1 ? kCyclesForAProgram / 2 : 0) +
           (splitting != nullptr ? kCyclesForAProgram + programs * resultsAt(0) / lanes : 0);
  }

private:
  int axisOf(size_t level) const { return *kernel.space().find(loops[level].axis); }
  int64_t tripsOf(size_t level) const {
    return ceilDiv(ranges[level][axisOf(level)], loops[level].step);
  }
  int64_t tile(int axis) const { return ranges.back()[axis]; }
  int64_t size(int axis) const { return ranges.front()[axis]; }
  int64_t inVectors(int axis, int64_t length) const {
    return axis == vector ? ceilDiv(length, lanes) : length;
  }

  double volumeAt(size_t level, kernel::AxisSet axes) const {
    double volume = 1;
    for (auto [axis, length] : llvm::enumerate(ranges[level]))
      volume *= (axes & kernel::axisBit(axis)) != 0 ? static_cast<double>(length) : 1;
    return volume;
  }
  double resultsAt(size_t level) const { return volumeAt(level, kernel.outerAxes()); }
  /// How often the loops before `level` reach it. The value axis is no part of the first dot.
  double visitsOf(size_t level) const {
    const std::optional<int> value = kernel.space().valueAxis;
    const kernel::AxisSet axes = value ? ~kernel::axisBit(*value) : ~kernel::AxisSet{0};
    return volumeAt(0, axes) / volumeAt(level, axes);
  }

  int64_t vectorsInATile() const {
    int64_t vectors = 1;
    for (int axis = 0; axis < std::ssize(kernel.axes()); ++axis)
      if (axis != kernel.space().valueAxis)
        vectors *= std::min(inVectors(axis, tile(axis)), kMostVectorsInABody + 1);
    return vectors;
  }

  double dotCycles() const {
    const bool isAlongDepth = vector == dot->depth;
    const int wide = vector == dot->row ? dot->row : dot->column;
    const int tall = dot->row + dot->column - wide;
    const RegisterTile registers{tile(tall), inVectors(wide, tile(wide))};
    if (vector != wide && !isAlongDepth)
      return streamingCycles();
    if (!fitsRegisters(registers, machine.chip))
      return kRuledOut;
    const double steps = visitsOf(loops.size()) *
                         volumeAt(loops.size(), kernel::axisBit(dot->depth)) *
                         static_cast<double>(tile(tall) * tile(wide)) /
                         static_cast<double>(size(tall) * size(wide) * (isAlongDepth ? lanes : 1));
    return steps * cyclesOf(registers, size(tall), inVectors(wide, size(wide)), isAlongDepth) +
           (isAlongDepth ? kCyclesToReduceLanes * resultsAt(0) : 0);
  }

  double streamingCycles() const {
    const int64_t vectors = vectorsInATile();
    if (vectors > machine.chip.vectorRegisters)
      return kRuledOut;
    double cost = 1 + static_cast<double>(kernel.cost(kernel.write().getValue()));
    for (kernel::ReduceOp reduce : kernel.reduces())
      cost += 1 + static_cast<double>(kernel.cost(reduce.getInput()));
    const double latency = kernel.reduces().empty() ? 0 : 4;
    return visitsOf(loops.size()) *
               (kCyclesForATile + std::max(cost * static_cast<double>(vectors) / 2, latency)) +
           (kernel.axes()[vector].isReduced ? kCyclesToReduceLanes * resultsAt(0) : 0);
  }

  /// The level below the loop that packs what `read` reads.
  std::optional<size_t> packingOf(kernel::ReadOp read) const {
    const bool isAcross =
        kernel::strideOf(read, vector) != 0 && kernel::strideOf(read, vector) != 1;
    const auto covers = [&](Packed operand) {
      return operand == Packed::Padded ? !read.getConditions().empty()
             : operand == Packed::Transposed
                 ? isAcross
                 : dot != nullptr && read == (operand == Packed::Lhs ? dot->lhs : dot->rhs);
    };
    for (size_t level = loops.size(); level-- > 0;)
      if (llvm::any_of(loops[level].pack, covers))
        return level + 1;
    return std::nullopt;
  }

  /// What is not packed, and does not lie along the vectors, is rearranged for each tile instead.
  double packingCycles() const {
    double total = 0;
    for (kernel::ReadOp read : kernel.reads()) {
      const SizeExpr &stride = kernel::strideOf(read, vector);
      const bool isAcross = stride != 0 && stride != 1;
      const std::optional<size_t> packing = packingOf(read);
      const size_t level = packing.value_or(loops.size());
      if (packing ? !kernel::readsConstant(read) : isAcross || !read.isPlain())
        total += visitsOf(level) * volumeAt(level, kernel.axesOf(read)) *
                 (isAcross ? kCyclesToRearrangeElement : kCyclesToCopyElement);
    }
    return total;
  }

  /// Of whole cache lines.
  double bytesAt(size_t level, graph::SizesAttr at, Type element) const {
    const auto bytes = static_cast<double>(graph::storageBytes(element));
    double run = 1;
    for (auto [length, stride] : llvm::zip(ranges[level], at.getSizes()))
      run = stride == 1 ? std::max(run, static_cast<double>(length)) : run;
    return volumeAt(level, kernel::axesOfAccess(at)) * std::max(bytes, kLineBytes / run);
  }

  /// Each time the loops reach the first level whose data fit in the cache, they load those. What
  /// does not change along the loop around that level stays.
  double bytesMissing(int64_t cacheBytes) const {
    SmallVector<std::pair<graph::SizesAttr, Type>> accesses{
        {kernel.write().getAt(), kernel.write().getValue().getType()}};
    for (kernel::ReadOp read : kernel.reads())
      accesses.emplace_back(read.getAt(), read.getType());
    size_t level = 0;
    for (; level < loops.size(); ++level) {
      double footprint = 0;
      for (const auto &[at, element] : accesses)
        footprint += bytesAt(level, at, element);
      if (footprint <= static_cast<double>(cacheBytes))
        break;
    }
    double total = 0;
    for (const auto &[at, element] : accesses)
      if (level > 0)
        total += visitsOf(level - 1) * bytesAt(level - 1, at, element);
    return total;
  }

  const Schedule &schedule;
  const std::vector<Loop> &loops;
  const kernel::Kernel &kernel;
  const Machine &machine;
  int64_t lanes;
  int vector;
  const kernel::Contraction *dot;
  std::vector<std::vector<int64_t>> ranges; // of each axis, before each loop and in the tile
};

} // namespace

const kernel::Contraction *registerDotOf(const kernel::Kernel &kernel) {
  const auto &dot = kernel.innerDot() ? kernel.innerDot() : kernel.contraction();
  return dot ? &*dot : nullptr;
}

double estimateCycles(const Schedule &schedule, const kernel::Kernel &kernel,
                      const Machine &machine) {
  return Estimator(schedule, kernel, machine).cycles();
}

} // namespace tw::cpu
