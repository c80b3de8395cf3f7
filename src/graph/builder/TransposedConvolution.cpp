// A transposed convolution is an ordinary one that multiplies no inserted zeros. With the stride s,
//
//   result[q * s + phase] = the sum over t of image[q - t] * weights[t * s + phase]
//
// so each phase becomes a filter of its own, and the filters' results are interleaved.
#include "graph/builder/Emitter.h"
#include "graph/builder/Term.h"
#include "graph/builder/Windows.h"

namespace tw::graph {
namespace {

struct Axis {
  SizeExpr size; // of the image
  int64_t stride;
  int64_t dilation;
  Margins cut;
  SizeExpr span; // of the dilated window

  SizeExpr tapsPerPhase() const { return ceilDiv(span, SizeExpr(stride)); }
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

/// From (batch, filters * phases, places...) to the result. It is a gather, since a transpose would
/// join the convolution and put a few phases along its vectors.
Result<Value> interleaved(Builder &builder, Emitter &emitter, Value phases, Shape shape,
                          std::span<const Axis> axes) {
  std::vector<Operand> starts;
  for (const Axis &axis : axes) {
    shape.push_back((axis.size - 1) * axis.stride + axis.span - axis.cut.first - axis.cut.second);
    starts.push_back({builder.size(axis.cut.first), ElementType::I64});
  }
  TW_CHECK(emitter.checkShape(shape));
  return emitter.map(shape, phases.type(), starts, [&](std::span<const Expr> start) {
    llvm::SmallVector<Expr> indices{emitter.loopIndex(0), emitter.position(1)};
    for (auto [number, axis] : llvm::enumerate(axes)) {
      // Read as unsigned, a place before the start is out of range too, and so gives 0.
      const Expr place = (emitter.position(2 + number) + start[number]).asUnsigned();
      indices[1] = indices[1] * axis.stride + place % axis.stride;
      indices.push_back(place / axis.stride);
    }
    return emitter.extract(phases, indices);
  });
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
  TW_TRY(const Value phases,
         Term(*this, image).then(&Builder::convolution, filters, {}, groups, full, {}));
  return interleaved(*this, *emitter, phases, {shape[0], window[1] * groups}, axes);
}

} // namespace tw::graph
