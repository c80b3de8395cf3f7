// In `(x * w).sum(1)`, or `einsum("ikn,kjn->ijn", a, b)`, the elements of one matrix lie far apart,
// and those of neighbouring matrices side by side. So each lane takes a matrix of its own.
#include "backend/cpu/Schedules.h"

using namespace mlir;

namespace tw::cpu {
namespace {

/// Packing the matrices pays once each element that it moves gets more products than this.
constexpr double kReuseWorthPacking = 32;
constexpr int64_t kLongestSide = 4; // of a register tile

/// The batch axis along which `matrix` is best read, if it is not contiguous in itself.
std::optional<int> batchAxisOf(const kernel::Kernel &kernel, kernel::ReadOp matrix,
                               kernel::ReadOp other) {
  const auto isContiguous = [&](kernel::ReadOp read, int axis) {
    return kernel::strideOf(read, axis) == 1 && estimate(kernel.axes()[axis]) > 1;
  };
  const int batchAxes = kernel.contraction()->row;
  for (int axis = batchAxes; axis < std::ssize(kernel.axes()); ++axis)
    if (isContiguous(matrix, axis))
      return std::nullopt;
  for (int axis = 0; axis < batchAxes; ++axis)
    if ((kernel.axesOf(matrix) & kernel.axesOf(other) & kernel::axisBit(axis)) != 0 &&
        (isContiguous(matrix, axis) ||
         (isContiguous(other, axis) &&
          (kernel.axesOf(matrix.getShift()) & kernel::axisBit(axis)) != 0)))
      return axis;
  return std::nullopt;
}

} // namespace

std::optional<Schedule> batchSchedule(const kernel::Kernel &kernel, const Machine &machine) {
  const kernel::Contraction &dot = *kernel.contraction();
  if (!dot.lhs || !dot.rhs)
    return std::nullopt;
  const std::vector<Axis> &axes = kernel.axes();
  OuterAxis many{&axes[dot.row], estimate(axes[dot.row]), 1};
  OuterAxis few{&axes[dot.column], estimate(axes[dot.column]), 1};
  const bool isTall = many.size >= few.size;
  if (!isTall)
    std::swap(many, few);
  const kernel::ReadOp smaller = isTall ? dot.rhs : dot.lhs;
  const std::optional<int> along = batchAxisOf(kernel, isTall ? dot.lhs : dot.rhs, smaller);
  if (!along)
    return std::nullopt;

  // With a wide tile, a strided operand or result would take most of the time.
  if (few.size > kLongestSide &&
      (kernel::strideOf(smaller, *along) != 1 || kernel::strideOf(kernel.write(), *along) != 1))
    return std::nullopt;

  const int64_t lanes = lanesOf(kernel, machine.chip);
  OuterAxis batch{&axes[*along], estimate(axes[*along]), 1};
  const double reuse = 1 / (1 / static_cast<double>(many.size) + 1 / static_cast<double>(few.size));
  if (reuse * static_cast<double>(roundUp(batch.size, lanes)) >
      kReuseWorthPacking * static_cast<double>(batch.size))
    return std::nullopt;

  const int64_t sums = machine.chip.vectorRegisters / 2;
  many.tile = std::min(many.size, kLongestSide);
  few.tile = std::min(few.size, sums / many.tile);
  batch.tile = std::min<int64_t>(lanes * std::min(sums / (many.tile * few.tile), kLongestSide),
                                 llvm::PowerOf2Ceil(batch.size));
  double depth = 1;
  for (const Axis &axis : ArrayRef(axes).drop_front(kernel.outerCount()))
    depth *= static_cast<double>(estimate(axis));

  std::vector<OuterAxis> outer;
  for (const Axis &axis : ArrayRef(axes).take_front(dot.row))
    if (&axis != batch.axis)
      outer.push_back({&axis, estimate(axis), 1});
  // A block of the smaller operand stays in L1 while the larger one passes.
  const double vectorsInBlock = static_cast<double>(machine.chip.level1Bytes) / 2 /
                                static_cast<double>(machine.chip.vectorBytes) /
                                (static_cast<double>(few.size) * depth);
  const int64_t block = roundUp(static_cast<int64_t>(vectorsInBlock) * lanes + 1, batch.tile);
  outer.insert(outer.end(), {{batch.axis, batch.size, block}, many, few});

  Schedule schedule;
  schedule.vectorAxis = batch.axis->name;
  addParallelLoops(schedule.nest, outer, depth / static_cast<double>(lanes), machine.threads);
  for (const OuterAxis &axis : outer)
    schedule.nest.loops.push_back({axis.axis->name, axis.tile});
  schedule.nest.loops.push_back({batch.axis->name, batch.tile});
  addAllReductionLoops(schedule.nest, axes, std::vector<int64_t>(axes.size(), 1));
  return schedule;
}

} // namespace tw::cpu
