// Elementwise kernels and reductions. The tile grows along the axes in the order in which the
// largest array lies in memory, until each thread has a few wide loads under way.
#include "backend/simt/Schedules.h"
#include "backend/simt/Workload.h"

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::simt {
namespace {

constexpr int64_t kUsualWarps = 4;
/// No sum adds more tiles than this in a row.
constexpr int64_t kLongestRun = 256;
/// The most bytes of a row that a block keeps in registers between passes.
constexpr int64_t kLongestKeptRow = 64 << 10;
/// What symbolic sizes are taken to be.
constexpr int64_t kShortRow = 256;
constexpr int64_t kLongRow = 4096;
constexpr int64_t kHugeRow = 1 << 22;

AxisSet setOf(ArrayRef<int> axes) {
  AxisSet set = 0;
  for (const int axis : axes)
    set |= axisBit(axis);
  return set;
}

class StreamingPlanner {
public:
  explicit StreamingPlanner(const Workload &workload)
      : workload(workload), kernel(workload.kernel),
        lanes(workload.vendor.limits().lanesPerSubgroup),
        mostThreads(workload.vendor.limits().maxThreadsPerGroup / 2),
        cores(workload.vendor.limits().typicalCores), tile(workload.sizes.size(), 1) {
    // Of equals the last is taken, which is the write.
    for (const Stream &stream : workload.streams)
      if (!largest || elementsOf(stream) >= elementsOf(*largest))
        largest = &stream;
    int64_t bytes = 2;
    for (const Stream &stream : workload.streams)
      if (elementsOf(stream) == elementsOf(*largest))
        bytes = std::max(bytes, stream.bytes);
    width = kWidestAccess / bytes;
    order = largest->axes;
    for (int axis = static_cast<int>(tile.size()); axis-- > 0;)
      if (!llvm::is_contained(order, axis))
        order.push_back(axis);
  }

  int fastestAxis() const { return order.front(); }

  GuardedSchedule plan() {
    if (kernel.reducedAxes() == 0)
      planElementwise();
    else
      planReduction();
    Schedule schedule;
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      schedule.nest.loops.push_back({kernel.axes()[axis].name, tile[axis], true});
    if (const std::optional<Loop> split = splitOverBlocks())
      schedule.nest.loops.push_back(*split);
    llvm::append_range(schedule.nest.loops,
                       workload.reducedLoops(tile, kernel.online() ? kNoLongestRun : kLongestRun));
    if (kernel.contraction()) // keeps the tiler from forming a dot
      schedule.vectorAxis = kernel.axes().back().name;
    const int64_t vectors = elementsIn(kAll) / width / lanes;
    schedule.knobs[kWarpsKnob] =
        std::clamp<int64_t>(vectors / kVectorsPerThread,
                            std::clamp<int64_t>(vectors, 1, kUsualWarps), mostThreads / lanes);
    return {workload.guards, schedule};
  }

private:
  static constexpr AxisSet kAll = ~AxisSet{0};
  static constexpr int64_t kVectorsPerThread = 4;

  int64_t elementsOf(const Stream &stream) const { return workload.countOf(setOf(stream.axes)); }
  bool runsAlongReducedAxis() const { return kernel.axes()[fastestAxis()].isReduced; }
  bool canSplit() const { return !kernel.reduces().empty() && !kernel.space().hasSeveralPasses; }
  /// One vector for each thread of a usual block.
  int64_t smallestTile() const { return kUsualWarps * lanes * width; }

  int64_t elementsIn(AxisSet axes) const {
    int64_t elements = 1;
    for (int axis = 0; axis < std::ssize(tile); ++axis)
      elements *= (axes & axisBit(axis)) != 0 ? tile[axis] : 1;
    return elements;
  }

  /// Grows the tile along `axes`, until it has `most` elements along them and `total` in all. It
  /// stops short where more would be mostly padding.
  void grow(AxisSet axes, int64_t most, int64_t total) {
    for (const int axis : order) {
      const int64_t size = workload.sizes[axis];
      auto isWasteful = [&](int64_t step) {
        return step > lanes * width && roundUp(size, step) > size + size / 3;
      };
      while ((axes & axisBit(axis)) != 0 && tile[axis] < size && elementsIn(axes) < most &&
             elementsIn(kAll) < total && !isWasteful(2 * tile[axis]))
        tile[axis] *= 2;
    }
  }

  /// Where large arrays disagree on the fastest axis, each gets whole cache lines along its own.
  void coverTranspositions() {
    AxisSet fastest = 0;
    for (const Stream &stream : workload.streams)
      if (!stream.axes.empty() && elementsOf(stream) == elementsOf(*largest))
        fastest |= axisBit(stream.axes.front());
    if (std::popcount(fastest) < 2)
      return;
    const int64_t line = kBankRowBytes / kWidestAccess * width;
    for (const int axis : order)
      grow(fastest & axisBit(axis), line, line * line);
  }

  /// Where the outer axes leave most cores idle, the first reduced axis gives the rest their work.
  std::optional<Loop> splitOverBlocks() const {
    constexpr int64_t kFewestTrips = 8; // that repay a second launch
    if (!canSplit())
      return std::nullopt;
    const int first = kernel.outerCount();
    const int64_t blocks =
        ceilDiv(workload.countOf(kernel.outerAxes()), elementsIn(kernel.outerAxes()));
    const int64_t trips = workload.countOf(kernel.reducedAxes()) / elementsIn(kernel.reducedAxes());
    const int64_t parts = std::min(2 * cores / std::max<int64_t>(blocks, 1), trips / kFewestTrips);
    if (parts < 2)
      return std::nullopt;
    return Loop{kernel.axes()[first].name,
                roundUp(ceilDiv(workload.sizes[first], parts), tile[first]), true};
  }

  void planElementwise() {
    constexpr int64_t kCostlyFormula = 60; // from which one vector gives a thread enough to do
    const bool isLarge = workload.countOf(kAll) >= 4 * cores * smallestTile();
    const bool isCheap = kernel.cost(kernel.write().getValue()) < kCostlyFormula;
    const int64_t total = smallestTile() * (isLarge && isCheap ? 2 : 1);
    coverTranspositions();
    grow(kAll, total, total);
  }

  void planReduction() {
    const AxisSet outer = kernel.outerAxes();
    const AxisSet reduced = kernel.reducedAxes();
    const int64_t terms = workload.countOf(reduced);
    const int64_t results = workload.countOf(outer);
    // Where the outer axes give few blocks, each block is made large.
    // A single pass can be split over blocks, and so can afford whole cache lines.
    const int64_t fewestAcross = runsAlongReducedAxis() ? 1 : width * (canSplit() ? 8 : 2);
    const int64_t mostAcross =
        floorPowerOfTwo(std::max({results / (2 * cores), fewestAcross, smallestTile() / terms}));
    int64_t total = smallestTile();
    if (workload.countOf(kAll) >= 16 * total)
      total *= kVectorsPerThread;
    if (results / mostAcross < 2 * cores && terms * mostAcross >= 16 * total)
      total *= kernel.scan() ? 2 : 4; // A scan keeps its terms beside their totals.
    total = std::min(total, mostThreads * kVectorsPerThread * width);

    coverTranspositions();
    if (!runsAlongReducedAxis())
      grow(outer, fewestAcross, total);
    if (keepsRow()) {
      for (int axis = kernel.outerCount(); axis < std::ssize(tile); ++axis)
        tile[axis] = ceilPowerOfTwo(workload.sizes[axis]);
    } else if (!runsAlongReducedAxis()) {
      grow(outer, std::min(mostAcross, lanes * width), total);
    } else {
      // A row that stays within a warp needs no barrier.
      grow(reduced, lanes * width * kVectorsPerThread, total);
      grow(outer, mostAcross, total);
    }
    grow(reduced, total, total);
    grow(outer, mostAcross, total);
  }

  /// Whether several passes can share one load of the whole row.
  bool keepsRow() const {
    int64_t bytes = std::max<int64_t>(largest->bytes, 4) * elementsIn(kernel.outerAxes());
    for (int axis = kernel.outerCount(); axis < std::ssize(tile) && bytes <= kLongestKeptRow;
         ++axis)
      bytes *= workload.isSymbolic(axis) ? kLongestKeptRow : ceilPowerOfTwo(workload.sizes[axis]);
    return kernel.space().hasSeveralPasses && bytes <= kLongestKeptRow;
  }

  const Workload &workload;
  const kernel::Kernel &kernel;
  int64_t lanes;
  int64_t mostThreads; // More would each have fewer registers.
  int64_t cores;
  const Stream *largest = nullptr;
  int64_t width = 1;      // the elements in a thread's widest access
  std::vector<int> order; // all axes, the fastest first
  std::vector<int64_t> tile;
};

} // namespace

std::vector<GuardedSchedule> streamingSchedules(const kernel::Kernel &kernel,
                                                const Vendor &vendor) {
  Workload any(kernel, vendor, kLongRow);
  // A symbolic axis that is the only long one is taken to be very long. Beside others, the fastest
  // is taken to be short, which costs little if it is not.
  const int fastest = StreamingPlanner(any).fastestAxis();
  const bool isAlone = any.countOf(~axisBit(fastest)) < kShortRow;
  if (any.isSymbolic(fastest))
    any.sizes[fastest] = isAlone ? kHugeRow : kShortRow;
  Workload aligned = any;
  aligned.assumeAligned();

  std::vector<GuardedSchedule> schedules;
  if (any.isSymbolic(fastest) && !isAlone && kernel.axes()[fastest].isReduced) {
    Workload longRows = aligned;
    longRows.sizes[fastest] = kLongRow;
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      longRows.sizes[axis] = any.isSymbolic(axis) ? kShortRow : any.sizes[axis];
    longRows.guards.push_back({Guard::Kind::AtMost, kLongRow, kernel.axes()[fastest].size});
    schedules.push_back(StreamingPlanner(longRows).plan());
  }
  schedules.push_back(StreamingPlanner(aligned).plan());
  if (!aligned.guards.empty())
    schedules.push_back(StreamingPlanner(any).plan());
  return schedules;
}

} // namespace tw::simt
