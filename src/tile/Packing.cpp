#include "tile/Packing.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// A copy moves tiles this long along the depth, which a CPU can transpose in registers.
constexpr int64_t kCopyDepth = 8;
constexpr int64_t kCopyWidth = 16;

} // namespace

Status packOperand(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
                   const TilingPolicy &policy, const PackRequest &request, Formulas &formulas) {
  const kernel::Contraction &dot = *kernel.contraction();
  const bool isLhs = request.operand == Packed::Lhs;
  kernel::ReadOp read = isLhs ? dot.lhs : dot.rhs;
  const int own = isLhs ? dot.row : dot.column;
  const std::vector<Axis> &axes = kernel.axes();
  const Ranges &ranges = formulas.ranges();
  const Array source = formulas.arrayOf(read);

  Dims order; // of the packed array's dimensions
  for (int axis = 0; axis < dot.depth; ++axis)
    if (axis != own && kernel::strideOf(read, axis) != 0)
      order.push_back(axis);
  llvm::append_values(order, own, dot.depth);
  for (const int axis : order)
    if (!ranges[axis].limit.constant())
      return fail(ErrorKind::Schedule, "cannot pack all of '{}', whose size is symbolic",
                  axes[axis].name)
          .note("pack inside a loop over '{}'", axes[axis].name);
  auto lengthOf = [&](int axis) { return *ranges[axis].limit.constant(); };

  const bool readsAlongDepth = source.strides[dot.depth] == 1;
  const bool depthIsInnermost =
      request.vectorAxis == dot.depth || (request.vectorAxis != own && readsAlongDepth);
  const int64_t width = depthIsInnermost ? 1 : request.panelWidth.value_or(lengthOf(own));
  Array packed{.strides = Shape(axes.size() + 1)};
  packed.strides[own] = depthIsInnermost ? lengthOf(dot.depth) : 1;
  packed.strides[dot.depth] = width;
  if (!depthIsInnermost && request.panelWidth) {
    packed.panelAxis = own;
    packed.panelStride = lengthOf(dot.depth);
  }
  SizeExpr elements =
      SizeExpr(roundUp(lengthOf(own), std::max<int64_t>(width, 1))) * lengthOf(dot.depth);
  for (const int axis : llvm::reverse(ArrayRef(order).drop_back(2))) {
    packed.strides[axis] = elements;
    elements = elements * lengthOf(axis);
  }
  const int64_t bytes = *(elements * graph::storageBytes(read.getType())).constant();
  if (bytes > policy.maxScratchBytes)
    return fail(ErrorKind::Schedule, "packing {} takes {} bytes of scratch, and the limit is {}",
                isLhs ? "lhs" : "rhs", bytes, policy.maxScratchBytes)
        .note("pack inside a loop with a smaller step");
  packed.buffer = builder.scratch(*elements.constant(), read.getType());
  packed.origins = llvm::map_to_vector(ranges, [](const Range &range) { return range.start; });

  // The copy follows the source's order, since that is the one in slow memory.
  std::vector<Loop> nest;
  for (const int axis : ArrayRef(order).drop_back(2))
    nest.push_back({axes[axis].name, 1});
  const int64_t across = packed.panelAxis == own ? width : kCopyWidth;
  const Loop overOwn{axes[own].name, depthIsInnermost && readsAlongDepth ? 1 : across};
  const Loop overDepth{axes[dot.depth].name, overOwn.step == 1 ? kCopyWidth : kCopyDepth};
  llvm::append_values(nest, readsAlongDepth ? overOwn : overDepth,
                      readsAlongDepth ? overDepth : overOwn);
  const Dims dims = depthIsInnermost ? Dims{own, dot.depth} : Dims{dot.depth, own};
  loops.emitAll(nest, ranges, [&](const Ranges &tile) {
    Formulas here = formulas.at(tile, dims);
    here.store(here.load(source, dims), packed);
  });
  formulas.redirect(read, packed);
  return {};
}

} // namespace tw::tile
