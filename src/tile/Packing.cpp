#include "tile/Packing.h"

#include "graph/KernelConstants.h"
#include "tile/Lookahead.h"
#include "tile/PackedConstant.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::tile {
namespace {

/// A copy moves tiles this long along the depth, which a CPU can transpose in registers.
constexpr int64_t kCopyDepth = 8;
constexpr int64_t kCopyWidth = 16;

class Packer {
public:
  Packer(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
         const PackRequest &request, Formulas &formulas)
      : builder(builder), loops(loops), axes(kernel.axes()), request(request), formulas(formulas),
        ranges(formulas.ranges()), depth(request.dot.depth) {
    const bool isLhs = request.operand == Packed::Lhs;
    own = isLhs ? request.dot.row : request.dot.column;
    factor = isLhs ? request.dot.lhsFactor : request.dot.rhsFactor;
    value = request.isWidened ? factor : kernel::beforeWidening(factor);
    packed.group = request.words ? request.words->group() : 1;
    for (int axis = 0; axis < depth; ++axis)
      if (axis != own && (kernel.axesOf(value) & axisBit(axis)) != 0)
        (axes[axis].isReduced ? depths : batches).push_back(axis);
    depths.push_back(depth);

    for (Operation *op : kernel::formulaOf(value))
      if (auto read = dyn_cast<kernel::ReadOp>(op);
          read && kernel.axesOf(read) == kernel.axesOf(value))
        source = formulas.arrayOf(read);
    if (const Array *earlier = formulas.redirectionOf(value.getDefiningOp()))
      source = *earlier;
    source.strides.resize(axes.size() + 1);
    if (auto read = kernel::beforeWidening(value).getDefiningOp<kernel::ReadOp>();
        read && read.isPlain() && source.origins.empty())
      plainRead = read;
  }

  Status run(int64_t maxBytes) {
    if (!source.origins.empty() && isa<BlockArgument>(source.buffer))
      return {}; // A loop further out has had it packed ahead.
    if (canPackAhead()) {
      packAhead();
      return {};
    }
    for (const int axis : packedAxes())
      TW_CHECK(checkBounded(axes[axis], ranges[axis]));
    const SizeExpr elements = layOut();
    const int64_t bytes = *(elements * graph::storageBytes(packedType())).constant();
    TW_CHECK(checkFits(request.operand == Packed::Lhs ? "lhs" : "rhs", bytes, maxBytes));
    packed.buffer = builder.scratch(*elements.constant(), packedType());
    packed.origins = startsOf(ranges);
    emitCopy();
    formulas.redirect(value.getDefiningOp(), packed);
    return {};
  }

private:
  int64_t lengthOf(int axis) const {
    return ceilDiv(*ranges[axis].limit.constant(), axis == depth ? packed.group : 1);
  }
  Type packedType() const { return request.words ? builder.getI32Type() : value.getType(); }
  Dims packedAxes() const {
    return llvm::to_vector_of<int, 4>(llvm::concat<const int>(batches, ArrayRef(own), depths));
  }
  bool readsAlongDepth() const { return source.strides[depth] == 1; }
  bool depthIsInnermost() const {
    return request.vectorAxis == depth || (request.vectorAxis != own && readsAlongDepth());
  }

  /// Sets the strides of the packed array, and gives its size.
  SizeExpr layOut() {
    const int64_t width = depthIsInnermost() ? 1 : request.panelWidth.value_or(lengthOf(own));
    packed.strides.resize(axes.size() + 1);
    SizeExpr terms = 1;
    for (const int axis : llvm::reverse(depths)) {
      packed.strides[axis] = terms * width;
      terms = terms * lengthOf(axis);
    }
    packed.strides[own] = depthIsInnermost() ? terms : 1;
    if (!depthIsInnermost() && request.panelWidth) {
      packed.panelAxis = own;
      packed.panelStride = *terms.constant();
    }
    SizeExpr elements = terms * roundUp(lengthOf(own), std::max<int64_t>(width, 1));
    for (const int axis : llvm::reverse(batches)) {
      packed.strides[axis] = elements;
      elements = elements * lengthOf(axis);
    }
    return elements;
  }

  /// Each tile must start a panel of the whole constant. One that windows overlap in would grow.
  bool canPackAhead() const {
    if (!kernel::readsConstant(plainRead) || !source.strides.back().constant())
      return false;
    SizeExpr elements = 1;
    SizeExpr reach = 1;
    for (const int axis : packedAxes()) {
      if (!axes[axis].size.constant() || !source.strides[axis].constant())
        return false;
      elements = elements * axes[axis].size;
      reach = reach + (axes[axis].size - 1) * std::abs(*source.strides[axis].constant());
    }
    const std::optional<int64_t> width = depthIsInnermost() ? 1 : request.panelWidth;
    auto startsAtMultiple = [&](int axis, int64_t unit) {
      return ranges[axis].interiorDivisor % unit == 0 ||
             knownDivisor(ranges[axis].start) % unit == 0;
    };
    return elements != 0 && *elements.constant() <= *reach.constant() && width &&
           startsAtMultiple(own, *width) && startsAtMultiple(depth, packed.group);
  }

  void packAhead() {
    ranges = loops.wholeRanges();
    // Widening a vector as it is loaded costs less than reading twice the bytes. Scalars differ.
    const bool isBroadcast = request.vectorAxis != own && request.vectorAxis != depth;
    if (!isBroadcast || !value.getType().isF32() || graph::storageBytes(plainRead.getType()) != 2)
      value = plainRead;
    const int64_t group = packed.group;
    const bool widensBytes = group == 2 && plainRead.getType().isInteger(8);
    ConstantLayout layout{.first = *source.strides.back().constant(),
                          .packedElements = *layOut().constant() * group,
                          .widens = value != plainRead || widensBytes,
                          .isUnsigned = widensBytes && factor.getDefiningOp<arith::ExtUIOp>()};
    for (const int axis : packedAxes()) {
      ConstantLayout::Dimension &dimension = layout.dimensions.emplace_back(
          *axes[axis].size.constant(), *source.strides[axis].constant(),
          *packed.strides[axis].constant() * group);
      if (axis == packed.panelAxis) {
        dimension.width = *request.panelWidth;
        dimension.across = packed.panelStride * dimension.width * group;
      } else if (axis == depth && group > 1) {
        dimension.width = group;
        dimension.across = std::exchange(dimension.within, 1);
      }
    }
    packed.buffer = packedArgument(cast<BlockArgument>(source.buffer), layout, packedType());
    packed.origins = startsOf(ranges);
    if (formulas.ranges()[own].ahead != 0 && packed.panelAxis == own && !request.words &&
        own < std::ssize(request.tiles))
      packed.lookahead =
          std::make_shared<Lookahead>(builder, packed, formulas.ranges(), request.tiles);
    formulas.redirect(value.getDefiningOp(), packed);
  }

  /// An image whose channels are last has them for the depth, but its filters may lie with their
  /// taps last. The copy then runs along the taps.
  void followTaps() {
    const auto *last = llvm::find_if(depths, [&](int axis) { return source.strides[axis] == 1; });
    if (!plainRead || request.words || depthIsInnermost() || last == depths.end())
      return;
    depth = *last;
    std::ranges::rotate(depths, depths.begin() + (last - depths.begin()) + 1);
  }

  /// A convolution's weights have a short last axis. Where the axes before it continue it in
  /// memory, the copy walks them as one.
  void mergeDepths(Ranges &walked) {
    SizeExpr whole = axes[depth].size;
    while (plainRead && !request.words && depths.size() > 1 && walked[depth].lengths.size() == 1 &&
           whole == walked[depth].lengths.front() &&
           source.strides[depths.end()[-2]] == source.strides[depth] * whole &&
           packed.strides[depths.end()[-2]] == packed.strides[depth] * whole) {
      const int axis = depths.end()[-2];
      const int64_t inner = *whole.constant();
      Range range = std::exchange(walked[axis], loops.withLengths(builder.valueOf(0), {}, {1}));
      for (Value *bound : {&range.start, &range.end})
        *bound = builder.mul(*bound, builder.valueOf(inner));
      for (int64_t &length : range.lengths)
        length *= inner;
      walked[depth] = {range.start, range.end, range.lengths, range.limit * inner,
                       range.divisor * inner};
      whole = whole * axes[axis].size;
      depths.erase(depths.end() - 2);
    }
  }

  /// The copy follows the source's order, since that is the one in slow memory.
  void emitCopy() {
    Ranges walked = ranges;
    followTaps();
    mergeDepths(walked);
    Array target = packed;
    target.origins = startsOf(walked);

    std::vector<Loop> nest;
    for (const int axis : llvm::concat<const int>(batches, ArrayRef(depths).drop_back()))
      nest.push_back({axes[axis].name, 1});
    const int64_t across = packed.panelAxis == own ? *request.panelWidth : kCopyWidth;
    const Loop overOwn{axes[own].name, depthIsInnermost() && readsAlongDepth() ? 1 : across};
    const bool isOneTile = *walked[depth].limit.constant() <= kCopyWidth;
    const Loop overDepth{axes[depth].name,
                         (overOwn.step == 1 || isOneTile ? kCopyWidth : kCopyDepth) *
                             (readsAlongDepth() ? packed.group : 1)};
    llvm::append_values(nest, readsAlongDepth() ? overOwn : overDepth,
                        readsAlongDepth() ? overDepth : overOwn);
    // Words are made before any transposing, which then has fewer elements to move.
    const bool runsAlongDepth = request.words ? readsAlongDepth() : depthIsInnermost();
    const Dims dims = runsAlongDepth ? Dims{own, depth} : Dims{depth, own};
    loops.emitAll(nest, walked, [&](const Ranges &tile) {
      Formulas here = formulas.at(tile, dims);
      if (request.words)
        inWords(builder, here, target, depth)
            .store(wordsOf(builder, here, factor, depth, *request.words), target);
      else
        here.store(here.evaluate(value), target);
    });
  }

  IndexBuilder &builder;
  LoopEmitter &loops;
  const std::vector<Axis> &axes;
  const PackRequest &request;
  Formulas &formulas;
  Ranges ranges;
  int depth;
  int own = 0;
  Dims batches; // the other outer axes that the operand varies along
  Dims depths;
  Value factor;
  Value value; // what is packed: the factor, or what it is a widening of
  Array source;
  kernel::ReadOp plainRead; // if the value is that, or its widening, from the kernel's buffer
  Array packed;
};

} // namespace

Status checkBounded(const Axis &axis, const Range &range) {
  if (range.limit.constant())
    return {};
  return fail(ErrorKind::Schedule, "cannot pack all of '{}', whose size is symbolic", axis.name)
      .note("pack inside a loop over '{}'", axis.name);
}

Status checkFits(std::string_view what, int64_t bytes, int64_t maxBytes) {
  if (bytes <= maxBytes)
    return {};
  return fail(ErrorKind::Schedule, "packing {} takes {} bytes of scratch, and the limit is {}",
              what, bytes, maxBytes)
      .note("pack inside a loop with a smaller step");
}

Status packOperand(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
                   const TilingPolicy &policy, const PackRequest &request, Formulas &formulas) {
  return Packer(builder, loops, kernel, request, formulas).run(policy.maxScratchBytes);
}

} // namespace tw::tile
