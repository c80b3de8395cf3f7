// Pools and depthwise convolutions: each result takes a few terms, which its neighbours take too.
// A block copies a patch of a padded image to shared memory, and walks it in tiles of results.
#include "backend/simt/Lowering.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/Workload.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::simt {
namespace {

constexpr int64_t kLargestWindow = 256;
constexpr int64_t kMostUnrolledTerms = 32;
constexpr int64_t kWarps = 8;
constexpr int64_t kResultsPerThread = 8;
constexpr int64_t kSymbolicGuess = 64;

/// Whether a step along an outer axis lands within the reach of a reduced one, or the reverse.
bool overlaps(const Stream &stream, const Workload &workload) {
  const std::vector<Axis> &axes = workload.kernel.axes();
  for (auto [inner, outer] : llvm::zip(stream.axes, llvm::drop_begin(stream.axes))) {
    const std::optional<int64_t> reach = (stream.at[inner] * workload.sizes[inner]).constant();
    const std::optional<int64_t> stride = stream.at[outer].constant();
    if (reach && stride && *stride != 0 && std::abs(*reach) > std::abs(*stride) &&
        axes[inner].isReduced != axes[outer].isReduced)
      return true;
  }
  return false;
}

kernel::ReadOp imageOf(const Workload &workload) {
  const kernel::Kernel &kernel = workload.kernel;
  if (kernel.reduces().size() != 1 || kernel.space().hasSeveralPasses)
    return {};
  for (int axis = kernel.outerCount(); axis < std::ssize(kernel.axes()); ++axis)
    if (workload.isSymbolic(axis) || workload.countOf(kernel.reducedAxes()) > kLargestWindow)
      return {};
  for (auto [read, stream] : llvm::zip(kernel.reads(), workload.streams)) {
    auto boundsWindow = [&](Value condition) {
      const kernel::AxisSet axes = kernel.axesOf(condition);
      return (axes & kernel.outerAxes()) != 0 && (axes & kernel.reducedAxes()) != 0;
    };
    if (overlaps(stream, workload) ||
        llvm::any_of(kernel::ReadOp(read).getConditions(), boundsWindow))
      return read;
  }
  return {};
}

class WindowPlanner {
public:
  WindowPlanner(const Workload &workload, kernel::ReadOp image)
      : workload(workload), kernel(workload.kernel), image(image),
        bytes(Stream::of(image, kernel).bytes), order(workload.streams.back().axes),
        patch(kernel.outerCount(), 1), tile(patch) {}

  GuardedSchedule plan() {
    choosePatch();
    chooseTile();
    Schedule schedule{.knobs = {{kWarpsKnob, kWarps}}};
    std::vector<Loop> &loops = schedule.nest.loops;
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      loops.push_back({kernel.axes()[axis].name, patch[axis], true});
    loops.back().pack = {Packed::Padded};
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      if (tile[axis] < patch[axis])
        loops.push_back({kernel.axes()[axis].name, tile[axis]});
    for (int axis = kernel.outerCount(); axis < std::ssize(kernel.axes()); ++axis) {
      const bool unrolls = workload.countOf(~(axisBit(axis) - 1)) <= kMostUnrolledTerms;
      loops.push_back(
          {.axis = kernel.axes()[axis].name, .unroll = unrolls ? workload.sizes[axis] : 1});
    }
    if (kernel.contraction()) // keeps the tiler from forming a dot
      schedule.vectorAxis = kernel.axes().back().name;
    return {workload.guards, schedule};
  }

private:
  /// The padded dimension of the image that `axis` walks, if there is one.
  kernel::WithinOp boundsOf(int axis) const {
    for (const Value condition : kernel::ReadOp(image).getConditions())
      if ((kernel.axesOf(condition) & axisBit(axis)) != 0)
        return condition.getDefiningOp<kernel::WithinOp>();
    return {};
  }

  /// How much of the image so many results along `axis` need.
  int64_t extentOf(int axis, int64_t results) const {
    const kernel::WithinOp bounds = boundsOf(axis);
    if (!bounds)
      return results;
    int64_t extent = 1;
    for (int other = 0; other < std::ssize(kernel.axes()); ++other)
      if (other == axis || other >= kernel.outerCount())
        extent += std::abs(kernel::strideOf(bounds, other).constant().value_or(1)) *
                  ((other == axis ? results : workload.sizes[other]) - 1);
    return extent;
  }

  /// Neighbouring patches overlap, so the padded dimensions get all the room that whole sectors
  /// along the others leave. What they do not need goes to those others.
  void choosePatch() {
    constexpr int64_t kSectorBytes = 32;
    int64_t room = floorPowerOfTwo(tilingPolicy(workload.vendor, {}).maxScratchBytes / bytes);
    if (!boundsOf(order.front())) {
      patch[order.front()] = std::min(kSectorBytes / bytes, workload.sizes[order.front()]);
      room /= ceilPowerOfTwo(patch[order.front()]);
    }
    auto isPadded = [&](int axis) { return boundsOf(axis) != nullptr; };
    int64_t left = llvm::count_if(order, isPadded);
    for (const int axis : llvm::make_filter_range(order, isPadded)) {
      const int64_t side = int64_t{1} << ceilDiv(llvm::Log2_64(room), left--);
      int64_t most = 1;
      while (most < workload.sizes[axis] && extentOf(axis, most + 1) <= side)
        ++most;
      patch[axis] = ceilDiv(workload.sizes[axis], ceilDiv(workload.sizes[axis], most));
      room = std::max<int64_t>(1, room / ceilPowerOfTwo(extentOf(axis, patch[axis])));
    }
    for (const int axis : order)
      for (; !isPadded(axis) && room > 2 && patch[axis] < workload.sizes[axis]; room /= 2)
        patch[axis] *= 2;
  }

  void chooseTile() {
    int64_t room = kWarps * workload.vendor.limits().lanesPerSubgroup * kResultsPerThread;
    for (const int axis : order) {
      tile[axis] = std::min(ceilPowerOfTwo(patch[axis]), room);
      room /= tile[axis];
    }
  }

  const Workload &workload;
  const kernel::Kernel &kernel;
  kernel::ReadOp image;
  int64_t bytes;          // of the image's elements
  std::vector<int> order; // of the outer axes in the result, the fastest first
  /// Results along each outer axis.
  std::vector<int64_t> patch;
  std::vector<int64_t> tile;
};

} // namespace

std::vector<GuardedSchedule> windowSchedules(const kernel::Kernel &kernel, const Vendor &vendor) {
  const Workload workload(kernel, vendor, kSymbolicGuess);
  const kernel::ReadOp image = imageOf(workload);
  if (!image || workload.streams.back().axes.empty())
    return {};
  return {WindowPlanner(workload, image).plan()};
}

} // namespace tw::simt
