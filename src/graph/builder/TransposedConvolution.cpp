// A transposed convolution is an ordinary one that multiplies no inserted zeros. With the stride s,
//
//   result[q * s + phase] = the sum over t of image[q - t] * weights[t * s + phase]
//
// so each phase becomes a filter of its own, and the filters' results are interleaved.
#include "graph/builder/Emitter.h"
#include "graph/builder/Term.h"
#include "graph/builder/Windows.h"
#include "support/SizeBounds.h"

namespace tw::graph {
namespace {

struct Axis {
  SizeExpr size; // of the image
  int64_t stride;
  int64_t dilation;
  Margins cut;
  SizeExpr span; // of the dilated window

  SizeExpr tapsPerPhase() const { return ceilDiv(span, SizeExpr(stride)); }
  SizeExpr places() const { return size + tapsPerPhase() - 1; }
};

Term withZerosAfter(const Term &x, size_t rank, size_t dim, const SizeExpr &count) {
  std::vector<Margins> margins(rank);
  margins[dim].second = count;
  return x.then(&Builder::pad, margins, x.builder().literalInteger(0));
}

/// The weights of the ordinary convolution: (filters * phases, channels / groups, taps...).
Term weightsOfPhases(Term weights, Shape shape, int64_t groups, std::span<const Axis> axes) {
  const size_t rank = shape.size();
  const SizeExpr channels = floorDiv(shape[0], groups);
  Shape split{groups, channels, shape[1]};
  Shape merged{shape[1] * groups, channels};
  Axes order{0, 2};
  Axes taps;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    const int64_t dim = 2 + number;
    if (axis.dilation > 1) {
      shape[dim] = shape[dim] * axis.dilation;
      weights = withZerosAfter(weights.expandDims({dim + 1}), rank + 1, dim + 1, axis.dilation - 1)
                    .reshape(shape)
                    .slice(dim, {.stop = axis.span});
    }
    shape[dim] = axis.tapsPerPhase() * axis.stride;
    weights = withZerosAfter(weights, rank, dim, shape[dim] - axis.span);
    taps.push_back(std::ssize(split));
    order.push_back(std::ssize(split) + 1);
    split.insert(split.end(), {axis.tapsPerPhase(), axis.stride});
    merged[0] = merged[0] * axis.stride;
    merged.push_back(axis.tapsPerPhase());
  }
  order.push_back(1);
  llvm::append_range(order, taps);
  return weights.reshape(split).then(&Builder::flip, taps).permute(order).reshape(merged);
}

/// From (batch, filters * phases, places...) to (batch, filters, places * stride...).
Term interleaved(const Term &phases, const Shape &leading, std::span<const Axis> axes) {
  Shape split = leading;
  Shape merged = leading;
  Axes order{0, 1};
  for (auto [number, axis] : llvm::enumerate(axes)) {
    const int64_t dim = 2 + number;
    split.insert(split.begin() + dim, axis.stride);
    split.push_back(axis.places());
    merged.push_back(axis.places() * axis.stride);
    order.insert(order.end(), {dim + std::ssize(axes), dim});
  }
  return phases.reshape(split).permute(order).reshape(merged);
}

Result<Value> cropped(Emitter &emitter, Value whole, std::span<const Axis> axes) {
  std::vector<Range> ranges = wholeRanges(emitter.shapeOf(whole));
  bool extends = false;
  for (auto [range, axis] : llvm::zip_equal(llvm::drop_begin(ranges, 2), axes)) {
    const SizeExpr stop = (axis.size - 1) * axis.stride + axis.span - axis.cut.second;
    extends |= !isAlwaysAtMost(0, axis.cut.first) || !isAlwaysAtMost(stop, range.count);
    range = {axis.cut.first, stop - axis.cut.first};
    TW_CHECK(emitter.checkShape({range.count}));
  }
  const mlir::TypedAttr zero = emitter.builder.getZeroAttr(emitter.mlirType(whole.type()));
  return emitter.slice(whole, ranges, extends ? zero : mlir::TypedAttr());
}

} // namespace

Result<Value> Builder::transposedConvolution(Value image, Value weights, int64_t groups,
                                             const WindowOptions &options) {
  const Shape shape = emitter->shapeOf(image);
  const Shape window = emitter->shapeOf(weights);
  if (shape.size() < 3 || window.size() != shape.size() || groups < 1 ||
      emitter->symbols.equate(
          std::array{SizePair(shape[1], window[0]),
                     SizePair(window[0], floorDiv(window[0], groups) * groups)}))
    return emitter
        ->error(
            ErrorKind::Shape,
            "a transposed convolution with groups={} cannot take the image {} and the weights {}",
            groups, emitter->str(shape), emitter->str(window))
        .note("the weights have the dimensions (channels, filters / groups, window...)");
  TW_CHECK(checkWindowOptions(*emitter, "a transposed convolution", shape.size() - 2, options));

  std::vector<Axis> axes;
  WindowOptions full;
  for (size_t number = 0; number + 2 < shape.size(); ++number) {
    const int64_t dilation = options.dilations.empty() ? 1 : options.dilations[number];
    axes.push_back({.size = shape[number + 2],
                    .stride = options.strides.empty() ? 1 : options.strides[number],
                    .dilation = dilation,
                    .cut = options.margins.empty() ? Margins() : options.margins[number],
                    .span = (window[number + 2] - 1) * dilation + 1});
    full.margins.emplace_back(axes.back().tapsPerPhase() - 1, axes.back().tapsPerPhase() - 1);
  }
  const Term filters = weightsOfPhases(Term(*this, weights), window, groups, axes);
  const Term phases = Term(*this, image).then(&Builder::convolution, filters, {}, groups, full, {});
  TW_TRY(const Value whole, interleaved(phases, {shape[0], window[1] * groups}, axes));
  return cropped(*emitter, whole, axes);
}

} // namespace tw::graph
