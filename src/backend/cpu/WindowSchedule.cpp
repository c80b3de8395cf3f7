// Schedules for kernels that slide a window over an image. Each program copies a block of the
// image, with its padding, into scratch.
//
//   dense         Many channels of the result read each pixel. The vectors lie along those,
//                 whatever the image's layout: a panel of weights is packed, and the pixels of the
//                 block are broadcast against it.
//   per channel   A depthwise convolution or a pool. The vectors lie along the result's last axis.
#include "backend/cpu/RegisterTile.h"
#include "backend/cpu/Schedules.h"
#include "graph/KernelConstants.h"

#include <numeric>

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::cpu {
namespace {

/// A block takes up to this much of an axis whose size is symbolic.
constexpr int64_t kSymbolicBlock = 64;
/// With this many, reading weights that are packed already takes no time to speak of.
constexpr int64_t kPixelsWorthAPanel = 32;
/// Packing a filter costs as much as copying about this many pixels.
constexpr int64_t kPixelsForAFilter = 16;
constexpr int64_t kMostUnrolledTaps = 9;
/// A longer sum is added up in blocks.
constexpr int64_t kLongSum = 16384;
constexpr int64_t kLargestWindow = 1 << 16;

bool isPadded(kernel::ReadOp read) { return !read.getConditions().empty() && !read.getShift(); }

class WindowPlanner {
public:
  WindowPlanner(const kernel::Kernel &kernel, const Machine &machine, kernel::ReadOp image)
      : kernel(kernel), machine(machine), axes(kernel.axes()), image(image),
        lanes(lanesOf(kernel, machine.chip)), tiles(kernel.outerCount(), 1) {
    // A batch may turn out to be one image, so each image is planned as if it were the only one.
    if (kernel.outerCount() > 3 && !axes.front().size.constant() && !isAlongWindow(0))
      axes.front().size = 1;
    for (const Axis &axis : ArrayRef(axes).drop_front(kernel.outerCount()))
      terms *= estimate(axis);
    order = llvm::to_vector(llvm::seq(kernel.outerCount()));
  }

  Schedule planDense() {
    const kernel::Contraction &dot = *kernel.contraction();
    const Axis &channels = axes[dot.column];
    const RegisterTile tile = denseTile(dot);
    tiles[dot.row] = tile.rows;
    const int64_t panel = tile.vectors * lanes;
    schedule.vectorAxis = channels.name;
    order.pop_back();

    // Threads that share out the channels each copy the image, and the others read all weights.
    int64_t pixels = 1;
    for (const int axis : order)
      pixels *= estimate(axes[axis]);
    const int64_t panelCount = ceilDiv(estimate(channels), panel);
    const bool pixelsAreMoreEven =
        kernel::readsConstant(dot.rhs) && pixels >= kPixelsWorthAPanel * machine.threads &&
        estimate(axes[order.front()]) % machine.threads == 0 && panelCount % machine.threads != 0;
    // Weights that are no constants are packed again for each block. Where that outweighs copying
    // the image, the blocks outgrow L2, and no thread packs what another does.
    const bool packsMuch = !kernel::readsConstant(dot.rhs) &&
                           kPixelsForAFilter * estimate(channels) > pixels &&
                           (panelCount % machine.threads == 0 || panelCount >= 4 * machine.threads);
    const bool sharesChannels = packsMuch || (estimate(channels) > pixels && !pixelsAreMoreEven);
    const double cycles = static_cast<double>(terms * estimate(channels)) / (2.0 * lanes);
    const int64_t programs = addBlockLoops(machine.chip.level2Bytes * (packsMuch ? 32 : 5) / 8,
                                           sharesChannels ? 1 : threadsFor(cycles));
    const int64_t shares = threadsFor(cycles) / std::gcd(programs, threadsFor(cycles));
    if (shares > 1 && programs < 4 * machine.threads)
      addLoop(channels, panel * ceilDiv(panelCount, shares)).parallel = true;
    packImage();
    // Each step along the depth would touch another cache line.
    if (!isPadded(image) && dot.depth == kernel.outerCount() &&
        kernel::strideOf(image, dot.depth) != 1)
      schedule.nest.loops.back().pack = {Packed::Lhs};

    // Groups have weights of their own.
    std::ranges::stable_partition(order,
                                  [&](int axis) { return variesAlong(dot.rhsFactor, axis); });
    const auto *shared =
        llvm::find_if(order, [&](int axis) { return !variesAlong(dot.rhsFactor, axis); });
    for (const int axis : ArrayRef(order.begin(), shared))
      addLoop(axes[axis], 1);
    Loop &panels = addLoop(channels, panel);
    panels.pack = {Packed::Rhs};
    panels.prefetch = comesFromMemory(dot.rhs, terms * estimate(channels), machine.chip);
    // A long panel would push the image out of L2, so all pixels pass over a part of it at a time.
    const int64_t panelBytes = terms * panel * machine.chip.vectorBytes / lanes;
    if (const Axis &first = axes[kernel.outerCount()];
        panelBytes > machine.chip.level2Bytes / 3 && dot.depth > kernel.outerCount()) {
      schedule.nest.loops.back().buffer = true;
      addLoop(first, std::max<int64_t>(
                         estimate(first) / ceilDiv(panelBytes, machine.chip.level2Bytes / 4), 1));
    }
    for (const int axis : ArrayRef(shared, order.end()))
      addLoop(axes[axis], tiles[axis]);
    addWindowLoops(dot.row);
    return schedule;
  }

  Schedule planPerChannel() {
    llvm::stable_sort(order,
                      [&](int a, int b) { return distanceInResult(a) > distanceInResult(b); });
    const int vector = order.back();
    schedule.vectorAxis = axes[vector].name;
    const int64_t accumulators = machine.chip.vectorRegisters / 2;
    const int64_t width = ceilDiv(estimate(axes[vector]), lanes);
    const int64_t vectors = std::min<int64_t>(width, 2);
    tiles[vector] = vectors * lanes;
    if (order.size() > 1) {
      const int64_t height = estimate(axes[order.end()[-2]]);
      tiles[order.end()[-2]] = ceilDiv(height, ceilDiv(height, accumulators / vectors));
    }
    addBlockLoops(machine.chip.level2Bytes / 4, threadsFor(static_cast<double>(terms) / lanes));
    // Planes share no padding, so each is packed just before it is used, and stays in L1.
    const auto *inPlane =
        llvm::find_if(order, [&](int axis) { return tiles[axis] > 1 || isAlongWindow(axis); });
    for (const int axis : ArrayRef(order.begin(), inPlane))
      addLoop(axes[axis], 1);
    packImage();
    for (const int axis : ArrayRef(inPlane, order.end()))
      addLoop(axes[axis], tiles[axis]);
    addWindowLoops(std::nullopt, order.size() > 1 ? std::optional(order.end()[-2]) : std::nullopt);
    return schedule;
  }

private:
  Loop &addLoop(const Axis &axis, int64_t step) {
    return schedule.nest.loops.emplace_back(Loop{axis.name, step});
  }

  /// Planes of the result that lie a round distance apart share a few sets of the cache, and a
  /// symbolic distance may well be round. Then a tile stores to few planes, and much to each.
  RegisterTile denseTile(const kernel::Contraction &dot) const {
    constexpr int64_t kRoundBytes = 512;
    constexpr int64_t kMostPlanes = 32;
    constexpr int64_t kPixels = 8;
    const int64_t rows = estimate(axes[dot.row]);
    const RegisterTile usual =
        chooseRegisterTile(machine.chip, rows, ceilDiv(estimate(axes[dot.column]), lanes), false);
    const std::optional<int64_t> distance = kernel::strideOf(kernel.write(), dot.column).constant();
    const int64_t bytes = graph::storageBytes(kernel.write().getValue().getType());
    const RegisterTile narrow{.rows = kPixels,
                              .vectors = std::max<int64_t>(kMostPlanes / lanes, 1)};
    const bool collides =
        usual.vectors > narrow.vectors && (!distance || *distance * bytes % kRoundBytes == 0);
    return collides && rows >= kPixels && fitsRegisters(narrow, machine.chip) ? narrow : usual;
  }

  bool variesAlong(Value value, int axis) const {
    return (kernel.axesOf(value) & axisBit(axis)) != 0;
  }

  bool isAlongWindow(int axis) const {
    return llvm::any_of(kernel::ReadOp(image).getConditions(),
                        [&](Value condition) { return variesAlong(condition, axis); });
  }

  int64_t distanceInResult(int axis) const {
    const SizeExpr &stride = kernel::strideOf(kernel.write(), axis);
    return axes[axis].size == 1 ? INT64_MAX : std::abs(stride.constant().value_or(INT64_MAX - 1));
  }

  /// How many threads the kernel is worth, at so many cycles for each value of the axes in `order`.
  int64_t threadsFor(double cycles) const {
    for (const int axis : order)
      cycles *= static_cast<double>(estimate(axes[axis]));
    return std::clamp<int64_t>(static_cast<int64_t>(std::min(cycles / kCyclesForAProgram, 1e6)), 1,
                               machine.threads);
  }

  /// The elements of the image that blocks of these sizes read, roughly.
  double footprint(ArrayRef<int64_t> block) const {
    auto lengthOf = [&](int axis) {
      return static_cast<double>(axis < kernel.outerCount()
                                     ? std::min(block[axis], estimate(axes[axis]))
                                     : estimate(axes[axis]));
    };
    kernel::AxisSet left = kernel.axesOf(image->getResult(0));
    double elements = 1;
    for (const Value condition : kernel::ReadOp(image).getConditions()) {
      double length = 1;
      for (int axis = 0; axis < std::ssize(axes); ++axis)
        if (auto bounds = condition.getDefiningOp<kernel::WithinOp>();
            bounds && variesAlong(bounds, axis))
          length += (lengthOf(axis) - 1) * kernel::strideOf(bounds, axis).constant().value_or(1);
      elements *= std::abs(length);
      left &= ~kernel.axesOf(condition);
    }
    for (int axis = 0; axis < std::ssize(axes); ++axis)
      if ((left & axisBit(axis)) != 0 && (isPadded(image) || axis < kernel.outerCount() ||
                                          estimate(axes[axis]) > kMostUnrolledTaps))
        elements *= lengthOf(axis);
    return elements;
  }

  /// Cuts the first axes of `order` until a block's image fits in `bytes`, and the blocks are a
  /// multiple of `parts`. Gives their number.
  int64_t addBlockLoops(int64_t bytes, int64_t parts) {
    std::vector<int64_t> block(kernel.outerCount(), 1);
    for (const int axis : order)
      block[axis] =
          axes[axis].size.constant() ? estimate(axes[axis]) : roundUp(kSymbolicBlock, tiles[axis]);
    const double room = static_cast<double>(bytes) / sizeof(float);
    int64_t count = 1;
    int64_t shares = machine.threads; // of the first symbolic axis that can be cut
    for (const int axis : order) {
      const int64_t size = estimate(axes[axis]);
      const int64_t most = ceilDiv(size, tiles[axis]);
      auto isEven = [&](int64_t cuts) {
        const int64_t blocks = count * ceilDiv(size, roundUp(ceilDiv(size, cuts), tiles[axis]));
        return blocks >= 8 * parts || blocks % parts == 0;
      };
      for (int64_t cuts = ceilDiv(size, block[axis]);; cuts += 1 + cuts / 16) {
        block[axis] = roundUp(ceilDiv(size, cuts), tiles[axis]);
        if (cuts >= most || (footprint(block) <= room && isEven(cuts)))
          break;
      }
      count *= ceilDiv(size, block[axis]);
      Loop &loop = addLoop(axes[axis], block[axis]);
      loop.parallel = true;
      if (!axes[axis].size.constant() && block[axis] > tiles[axis]) {
        loop.shares = std::exchange(shares, 1);
        loop.unit = tiles[axis];
      }
    }
    return count;
  }

  void packImage() {
    if (isPadded(image))
      schedule.nest.loops.back().pack = {Packed::Padded};
  }

  /// Unrolls the last taps. LLVM would hold what two taps along `rolled` share in registers, which
  /// a dot has none to spare for. Taps along `shared` come last, so that it holds those briefly.
  void addWindowLoops(std::optional<int> rolled, std::optional<int> shared = std::nullopt) {
    SmallVector<int> window = llvm::to_vector(llvm::seq<int>(kernel.outerCount(), axes.size()));
    const Axis &first = axes[window.front()];
    if (terms > kLongSum)
      addLoop(first, ceilDiv(estimate(first), ceilDiv(terms, kLongSum / 4))).buffer = true;
    auto overlaps = [&](std::optional<int> outer, int axis) {
      const auto taps =
          outer ? kernel::strideOf(image, *outer).divideExactly(kernel::strideOf(image, axis))
                : std::nullopt;
      return taps && taps->constant().value_or(INT64_MAX) < estimate(axes[axis]);
    };
    if (window.size() > 1 &&
        (overlaps(rolled, window.back()) ||
         (overlaps(shared, window.end()[-2]) && !overlaps(shared, window.back()))))
      std::swap(window.back(), window.end()[-2]);
    for (const int axis : window)
      addLoop(axes[axis], 1);
    int64_t taps = 1;
    for (auto [axis, loop] : llvm::zip(llvm::reverse(window), llvm::reverse(schedule.nest.loops))) {
      if (overlaps(rolled, axis))
        break;
      if (taps * estimate(axes[axis]) > kMostUnrolledTaps) {
        loop.unroll = taps == 1 ? 8 : 1;
        break;
      }
      taps *= loop.unroll = estimate(axes[axis]);
    }
  }

  const kernel::Kernel &kernel;
  const Machine &machine;
  std::vector<Axis> axes;
  kernel::ReadOp image;
  int64_t lanes;
  int64_t terms = 1;
  std::vector<int64_t> tiles;
  SmallVector<int> order; // of the outer axes that blocks are cut from
  Schedule schedule;
};

/// A matmul's planner would pack the weights again for each short row of pixels.
bool sharesWeightsAcrossRows(const kernel::Kernel &kernel, const kernel::Contraction &dot) {
  constexpr int64_t kLongRow = 128;
  const bool isOneLongRun =
      dot.depth == dot.column + 1 &&
      (kernel::strideOf(dot.lhs, dot.row) == 1 || estimate(kernel.axes()[dot.row]) >= kLongRow);
  return dot.row > 0 && !isOneLongRun && kernel::strideOf(dot.rhs, dot.row - 1) == 0 &&
         kernel::strideOf(dot.lhs, dot.row - 1) != 0;
}

/// Whether a short reduced axis is padded, or moves along the same dimension as an outer one.
bool slidesWindow(const kernel::Kernel &kernel, kernel::ReadOp image) {
  constexpr int64_t kLongestSide = 32;
  kernel::AxisSet touching = 0;
  for (int inner = kernel.outerCount(); inner < std::ssize(kernel.axes()); ++inner) {
    const SizeExpr &tap = kernel::strideOf(image, inner);
    const int64_t size = estimate(kernel.axes()[inner]);
    if (tap == 0 || size > kLongestSide)
      continue;
    for (int outer = 0; outer < kernel.outerCount(); ++outer) {
      const int64_t taps =
          kernel::strideOf(image, outer).divideExactly(tap).value_or(0).constant().value_or(0);
      if (isPadded(image) || (taps > 0 && taps < size))
        return true;
      if (taps == size)
        touching |= axisBit(inner);
    }
  }
  // Windows that only touch are plain rows, unless they do so on two sides.
  return std::popcount(touching) > 1;
}

/// As a grouped convolution does with its channels last. Its pixels would make poor vectors.
bool slidesOverStridedRows(const kernel::Kernel &kernel, const kernel::Contraction &dot) {
  return kernel::strideOf(dot.lhs, dot.row) != 1 && slidesWindow(kernel, dot.lhs);
}

} // namespace

std::optional<Schedule> windowSchedule(const kernel::Kernel &kernel, const Machine &machine) {
  if (kernel.reduces().size() != 1 || kernel.space().hasSeveralPasses || kernel.outerCount() == 0)
    return std::nullopt;
  if (kernel.sizeOf(kernel.reducedAxes()).constant().value_or(INT64_MAX) > kLargestWindow)
    return std::nullopt;

  const std::optional<kernel::Contraction> &dot = kernel.contraction();
  if (dot && estimate(kernel.axes()[dot->column]) > 2 &&
      (isPadded(dot->lhs) || sharesWeightsAcrossRows(kernel, *dot) ||
       slidesOverStridedRows(kernel, *dot)))
    return WindowPlanner(kernel, machine, dot->lhs).planDense();

  if (kernel.reads().empty())
    return std::nullopt;
  const kernel::ReadOp image = *llvm::max_element(kernel.reads(), [&](auto a, auto b) {
    return std::popcount(kernel.axesOf(a)) < std::popcount(kernel.axesOf(b));
  });
  if (slidesWindow(kernel, image))
    return WindowPlanner(kernel, machine, image).planPerChannel();
  return std::nullopt;
}

} // namespace tw::cpu
