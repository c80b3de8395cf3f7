// A schedule says how a kernel's axes are walked. It is plain data: the default heuristics and a
// user's JSON file both produce this one type, and checkSchedule judges all of them.
//
// A blocked matmul, and the loops that it stands for:
//
//   {axis j, step 256, parallel}      parallel for j in 0..N step 256:
//   {axis k, step 256, pack rhs}        for k in 0..K step 256:  copy B[k:+256, j:+256]
//   {axis i, step 6}                      for i in 0..M step 6:
//   {axis j, step 16}                       for jj in j..j+256 step 16:
//   {axis k, step 1, unroll 4}                for kk in k..k+256:  one 6x16x1 tile
//
// A loop walks what the previous loop of its axis left, or the whole axis. The tile at the leaves
// has the step of each axis's last loop. An axis without a loop is taken whole.
#pragma once

#include "support/Error.h"
#include "support/SizeExpr.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tw {

struct Axis {
  std::string name;
  SizeExpr size;
  /// Some stage reduces along it. Every other axis is an outer axis.
  bool isReduced = false;
  /// Reduced too, but inside each term of the others: the depth of a dot that a reduction takes.
  bool isInner = false;
};

/// What a schedule needs to know of its kernel.
struct IterationSpace {
  std::string kernel;
  std::vector<Axis> axes;
  bool isContraction = false;
  /// Several stages walk the reduced axes in turn, so those loops have to be the innermost.
  bool hasSeveralPasses = false;
  /// Its reductions depend on each other, and still take one pass, as those of attention do.
  bool isOnline = false;
  /// In such a kernel, the outer axis that only the second dot has, whose loops may stand further
  /// in.
  std::optional<int> valueAxis;

  std::optional<int> find(std::string_view axisName) const;
};

/// An operand of the kernel's dot; all that it reads with padding around it; or all that it reads
/// across the vector axis.
enum class Packed : uint8_t { Lhs, Rhs, Padded, Transposed };

struct Loop {
  std::string axis;
  int64_t step = 1;
  /// Spreads the iterations over threads or blocks, at any depth. On a reduced axis, see
  /// splittingLoop. A loop that would race runs in sequence all the same.
  bool parallel = false;
  int64_t unroll = 1;
  /// Each iteration first copies its part of these operands into contiguous scratch.
  std::vector<Packed> pack;
  /// On a reduced axis: each iteration starts a sum of its own, which is then added to the total.
  /// On an outer axis: each iteration finishes its sums in memory, then runs what follows them.
  bool buffer = false;
  /// For a parallel loop over all of a symbolic axis. It makes a multiple of `shares` equal
  /// iterations, each a multiple of `unit` and at most `step` long. Any other loop ignores these.
  int64_t shares = 0;
  int64_t unit = 1;
  /// The passes of each iteration share the work of fetching the next one's data into the cache.
  bool prefetch = false;
  /// These operands of a matmul are not stored by a kernel of their own. Each iteration computes
  /// its part of them as it packs.
  std::vector<Packed> fuse;

  bool operator==(const Loop &) const = default;
};

struct Segment;

/// Loops from the outermost in, ending in the tile or in a split of one axis.
struct Nest {
  std::vector<Loop> loops;
  std::string splitAxis;
  std::vector<Segment> segments;

  bool operator==(const Nest &) const;
};

/// A part of the split axis's current range. It starts where the previous one ends.
struct Segment {
  std::optional<int64_t> end; // from the start of the range; the last segment has none
  Nest nest;

  bool operator==(const Segment &) const = default;
};

struct Schedule {
  Nest nest;
  /// The axis that is innermost in each tile. By default, the last outer axis.
  std::string vectorAxis;
  /// Settings that one back end reads, such as "warps" and "stages". The others ignore them.
  std::map<std::string, int64_t> knobs;

  int64_t knob(const std::string &name, int64_t otherwise) const;
  bool operator==(const Schedule &) const = default;
};

/// By kernel name. The name "" stands for the only kernel of a function.
using ScheduleSet = std::map<std::string, Schedule>;

Status checkSchedule(const Schedule &schedule, const IterationSpace &space);

/// The loop whose iterations each reduce a part of an axis, if there is one: the first loop on a
/// reduced axis, if it is parallel, has several iterations, and nothing above it buffers.
const Loop *splittingLoop(const Schedule &schedule, const IterationSpace &space);

std::string toJson(const Schedule &schedule);
std::string toJson(const ScheduleSet &schedules);
/// Reads one schedule, or an object of schedules by kernel name.
Result<ScheduleSet> parseSchedules(std::string_view json, const std::string &fileName);

} // namespace tw
