// The CPU's default schedules. They follow from the chip's record and the kernel's strides, through
// rough counts of cycles.
#pragma once

#include "backend/Backend.h"

namespace tw::cpu {

struct Machine {
  const CpuChip &chip;
  int threads;
  tile::WordDots wordDots;
};

/// It chooses among the five below.
std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel, const Machine &machine);
std::vector<GuardedSchedule> matmulSchedules(const kernel::Kernel &kernel, const Machine &machine);
/// For small matmuls that lie interleaved in memory. Nothing for any other.
std::optional<Schedule> batchSchedule(const kernel::Kernel &kernel, const Machine &machine);
/// For a reduction of dots, and for attention.
std::vector<GuardedSchedule> nestedSchedules(const kernel::Kernel &kernel, const Machine &machine);
/// For convolutions and pools. Nothing, if the kernel is neither.
std::optional<Schedule> windowSchedule(const kernel::Kernel &kernel, const Machine &machine);
/// For elementwise kernels and reductions, which pass over their data once or a few times.
std::vector<GuardedSchedule> streamingSchedules(const kernel::Kernel &kernel,
                                                const Machine &machine);

/// No sum adds more than this many terms in a row, unless they are one tile's.
inline constexpr int64_t kTermsInABlock = 256;
/// What a symbolic size is taken to be, where a choice depends on it.
inline constexpr int64_t kTypicalSize = 512;
/// With this many programs for each thread, it no longer matters whether they divide evenly.
inline constexpr int64_t kProgramsForAThread = 16;
/// Less work than this is not worth handing to another thread.
inline constexpr double kCyclesForAProgram = 3000;
inline constexpr double kCyclesToReduceLanes = 2; // for each result

/// An axis's size, or else kTypicalSize or its known factor; at least 1.
int64_t estimate(const Axis &axis);
/// Tiles are fully unrolled, and one much larger than the registers would only spill.
int64_t maxTileElements(const CpuChip &chip);
/// How many lanes the kernel's vectors have.
int64_t lanesOf(const kernel::Kernel &kernel, const CpuChip &chip);

/// Whether a dot's operand is a constant of too many elements to stay in a core's cache.
bool comesFromMemory(kernel::ReadOp operand, int64_t elements, const CpuChip &chip);

struct OuterAxis {
  const Axis *axis;
  int64_t size; // or an estimate
  int64_t tile;
};

/// Adds parallel loops over the first of `axes`, until there are a few programs for each thread.
void addParallelLoops(Nest &nest, std::span<const OuterAxis> axes, double cyclesPerElement,
                      int threads);

/// Cuts a reduction into a multiple of `parts` parts, of at most `longest` terms. A part is a
/// multiple of `unit`. Does nothing if there would be only one.
void addSplitLoop(Nest &nest, const Axis &axis, int64_t parts, int64_t unit, int64_t longest);

/// Adds the loops that walk a reduced axis in tiles of `tile`. A long sum is cut into blocks that
/// are summed apart, so that its error does not grow with its length.
void addReductionLoops(Nest &nest, const Axis &axis, int64_t tile, int64_t unroll);

/// The same for each reduced one of `axes`, whose inner sums are kept apart too. `tiles` has one
/// for each axis.
void addAllReductionLoops(Nest &nest, std::span<const Axis> axes, std::span<const int64_t> tiles);

} // namespace tw::cpu
