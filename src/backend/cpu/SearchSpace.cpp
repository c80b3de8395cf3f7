#include "backend/cpu/SearchSpace.h"

#include "backend/cpu/RegisterTile.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr size_t kMostLoopsOnAnAxis = 4;

/// The schedules that differ from one in a single choice.
class Neighbours {
public:
  Neighbours(const Schedule &from, const kernel::Kernel &kernel, const Machine &machine)
      : from(from), loops(from.nest.loops), kernel(kernel), machine(machine),
        lanes(lanesOf(kernel, machine.chip)) {}

  std::vector<Schedule> all() && {
    found = doubledAndHalved(from, kernel.space());
    for (size_t index = 0; index < loops.size(); ++index) {
      resize(index);
      toggleFlags(index);
      movePacking(index);
      swapWithNext(index);
      addOrDropBlocks(index);
    }
    changeRegisterTile();
    changeVectorAxis();
    std::erase_if(found, [&](const Schedule &schedule) {
      return cutsVectors(schedule) || wouldRace(schedule);
    });
    return std::move(found);
  }

private:
  const Axis &axisNamed(const std::string &name) const {
    return kernel.axes()[*kernel.space().find(name)];
  }
  int64_t rangeOf(size_t index) const { return rangeAt(from, index, axisNamed(loops[index].axis)); }
  bool repeats(size_t index) const { return rangeOf(index) > loops[index].step; }
  std::vector<Loop> &changed() { return found.emplace_back(from).nest.loops; }

  /// The loop that gives a tile its length along an axis.
  std::optional<size_t> lastLoopOf(const std::string &axis) const {
    for (size_t index = loops.size(); index-- > 0;)
      if (loops[index].axis == axis)
        return index;
    return std::nullopt;
  }

  /// The tiler would not run such a loop in parallel, so it is another schedule under a false name.
  bool wouldRace(const Schedule &schedule) const {
    const Loop *splitting = splittingLoop(schedule, kernel.space());
    return llvm::any_of(schedule.nest.loops, [&](const Loop &loop) {
      return loop.parallel && axisNamed(loop.axis).isReduced && &loop != splitting;
    });
  }

  /// It would need a mask at every step.
  bool cutsVectors(const Schedule &schedule) const {
    const Axis &axis = axisNamed(schedule.vectorAxis);
    const int64_t tile = rangeAt(schedule, schedule.nest.loops.size(), axis);
    return tile % lanes != 0 && tile < estimate(axis) && (tile > lanes || tile < lanes / 2);
  }

  /// A tile grows or shrinks by one register. A block's range is cut into more or fewer equal
  /// parts.
  void resize(size_t index) {
    const Loop &loop = loops[index];
    const int64_t range = rangeOf(index);
    if (const size_t last = *lastLoopOf(loop.axis); index != last) {
      const int64_t trips = ceilDiv(range, loop.step);
      for (const int64_t parts : {trips - 1, trips + 1, trips * 3 / 2, int64_t{machine.threads}})
        if (parts > 0)
          found.push_back(withStep(from, index, roundUp(ceilDiv(range, parts), loops[last].step)));
    } else if (!axisNamed(loop.axis).isReduced || loop.axis == from.vectorAxis ||
               kernel.innerDot()) {
      const int64_t unit = loop.axis == from.vectorAxis ? lanes : 1;
      for (const int64_t step : {loop.step - unit, loop.step + unit})
        if (step > 0 && step < estimate(axisNamed(loop.axis)) + unit)
          found.push_back(withStep(from, index, step));
    }
  }

  void toggleFlags(size_t index) {
    const Loop &loop = loops[index];
    const bool isReduced = axisNamed(loop.axis).isReduced;
    if (repeats(index) && index + 1 == loops.size())
      for (const int64_t copies : {1, 2, 4, 8})
        changed()[index].unroll = copies;
    const auto isSequential = [&](size_t outer) {
      return !loops[outer].parallel && repeats(outer);
    };
    if (repeats(index) && machine.threads > 1 &&
        (loop.parallel || (llvm::none_of(llvm::seq(index), isSequential) &&
                           (!isReduced || index != lastLoopOf(loop.axis)))))
      changed()[index].parallel = !loop.parallel;
    if (isReduced && kernel.space().valueAxis && repeats(index) && !loop.parallel &&
        index != lastLoopOf(loop.axis))
      changed()[index].prefetch = !loop.prefetch;
    if (isReduced)
      return;
    if (kernel.reduces().size() == 1 && (repeats(index) || loop.buffer))
      changed()[index].buffer = !loop.buffer;
    if (repeats(index) && kernel.space().hasSeveralPasses && index == lastLoopOf(loop.axis))
      changed()[index].prefetch = !loop.prefetch;
  }

  std::vector<Packed> packables() const {
    std::vector<Packed> operands;
    const int vector = *kernel.space().find(from.vectorAxis);
    if (kernel.space().isContraction)
      operands = {Packed::Lhs, Packed::Rhs};
    else if (llvm::any_of(kernel.reads(), [&](kernel::ReadOp read) {
               return kernel::strideOf(read, vector) != 0 && kernel::strideOf(read, vector) != 1;
             }))
      operands = {Packed::Transposed};
    if (llvm::any_of(kernel.reads(), [](kernel::ReadOp read) {
          return !read.getConditions().empty() && !read.getShift();
        }))
      operands.push_back(Packed::Padded);
    return operands;
  }

  /// Packs an operand at this loop and no other, or nowhere if it is packed here now.
  void movePacking(size_t index) {
    for (const Packed operand : packables()) {
      const bool isHere = llvm::is_contained(loops[index].pack, operand);
      if (!isHere && (index + 1 == loops.size() || (!repeats(index) && index > 0)))
        continue;
      std::vector<Loop> &nest = changed();
      for (Loop &loop : nest)
        std::erase(loop.pack, operand);
      if (!isHere)
        nest[index].pack.push_back(operand);
    }
  }

  void swapWithNext(size_t index) {
    if (!repeats(index))
      return;
    for (size_t next = index + 1; next < loops.size() && loops[next].axis != loops[index].axis;
         ++next)
      if (repeats(next)) {
        // The last reduced loops keep their sums in registers.
        if (axisNamed(loops[index].axis).isReduced || next != lastLoopOf(loops[next].axis) ||
            !axisNamed(loops[next].axis).isReduced) {
          std::vector<Loop> &nest = changed();
          std::rotate(nest.begin() + index, nest.begin() + index + 1, nest.begin() + next + 1);
        }
        return;
      }
  }

  void addOrDropBlocks(size_t index) {
    const Loop &loop = loops[index];
    if (index != lastLoopOf(loop.axis)) {
      std::vector<Loop> &nest = changed();
      nest.erase(nest.begin() + index);
    }
    const auto isOfAxis = [&](const Loop &other) { return other.axis == loop.axis; };
    if (loop.parallel || static_cast<size_t>(llvm::count_if(loops, isOfAxis)) >= kMostLoopsOnAnAxis)
      return;
    // The new loop goes right inside the parallel ones, and the other loops of its axis.
    size_t place = index;
    while (place > 0 && !loops[place - 1].parallel && !isOfAxis(loops[place - 1]))
      --place;
    for (const int64_t parts : {2, 4, 16})
      if (const int64_t step = roundUp(ceilDiv(rangeOf(index), parts), loop.step);
          step > loop.step && place < index) {
        std::vector<Loop> &nest = changed();
        nest.insert(nest.begin() + place, Loop{loop.axis, step});
      }
    const bool isSerial = llvm::none_of(llvm::seq(loops.size()), [&](size_t other) {
      return loops[other].parallel && repeats(other);
    });
    if (isSerial && machine.threads > 1 && repeats(index)) {
      std::vector<Loop> &nest = changed();
      nest.insert(nest.begin(),
                  {loop.axis, roundUp(ceilDiv(rangeOf(index), machine.threads), loop.step), true});
    }
  }

  /// The tallest tile for each width. One step at a time, the way there leads through worse ones.
  void changeRegisterTile() {
    const kernel::Contraction *dot = registerDotOf(kernel);
    if (dot == nullptr)
      return;
    const bool isAlongRows = from.vectorAxis == kernel.axes()[dot->row].name;
    const Axis &wide = kernel.axes()[isAlongRows ? dot->row : dot->column];
    const Axis &tall = kernel.axes()[isAlongRows ? dot->column : dot->row];
    const int64_t unit = from.vectorAxis == wide.name ? lanes : 1;
    const auto across = lastLoopOf(wide.name);
    const auto down = lastLoopOf(tall.name);
    for (RegisterTile tile; across && down && tile.vectors <= ceilDiv(estimate(wide), unit) &&
                            fitsRegisters({1, tile.vectors}, machine.chip);
         ++tile.vectors) {
      for (tile.rows = std::min<int64_t>(estimate(tall), machine.chip.vectorRegisters);
           !fitsRegisters(tile, machine.chip);)
        --tile.rows;
      found.push_back(withStep(withStep(from, *across, tile.vectors * unit), *down, tile.rows));
    }
  }

  /// A dot's planners give its other orientations as starts.
  void changeVectorAxis() {
    const std::optional<size_t> before = lastLoopOf(from.vectorAxis);
    if (kernel.space().isContraction || kernel.online() || !before)
      return;
    for (const Axis &axis : kernel.axes())
      if (const auto after = lastLoopOf(axis.name); after && after != before)
        for (const int64_t rest : {int64_t{1}, lanes}) {
          found.push_back(withStep(withStep(from, *before, rest), *after, lanes));
          found.back().vectorAxis = axis.name;
        }
  }

  const Schedule &from;
  const std::vector<Loop> &loops;
  const kernel::Kernel &kernel;
  const Machine &machine;
  int64_t lanes;
  std::vector<Schedule> found;
};

std::vector<Schedule> startsFor(const kernel::Kernel &kernel, const Machine &machine) {
  std::vector<Schedule> starts;
  if (kernel.innerDot() || kernel.online())
    starts = nestedForms(kernel, machine);
  else if (kernel.contraction())
    starts = matmulForms(kernel, machine);
  const auto addDefaultFor = [&](const CpuChip &chip, int threads) {
    starts.push_back(defaultSchedules(kernel, {chip, threads, machine.wordDots}).back().schedule);
  };
  addDefaultFor(machine.chip, 1);
  addDefaultFor(machine.chip, machine.threads == 1 ? 1 : 2 * machine.threads);
  for (const double scale : {0.25, 0.5, 2.0, 4.0}) {
    CpuChip other = machine.chip;
    other.level1Bytes = static_cast<int64_t>(scale * other.level1Bytes);
    other.level2Bytes = static_cast<int64_t>(scale * other.level2Bytes);
    addDefaultFor(other, machine.threads);
  }
  return starts;
}

} // namespace

SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const Machine &machine) {
  return {.starts = startsFor(kernel, machine),
          .moves = {[&](const Schedule &from) { return Neighbours(from, kernel, machine).all(); }},
          .cost = [&](const Schedule &it) { return estimateCycles(it, kernel, machine); }};
}

} // namespace tw::cpu
