// Convolution and pooling: reductions that read a padded image at `place * stride + tap *
// dilation`.
#include "graph/builder/Windows.h"

#include "graph/builder/Emitter.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"
#include "support/SizeBounds.h"

#include <array>

using mlir::AffineExpr;

namespace tw::graph {
namespace {

/// How a window moves along one spatial axis.
struct Sweep {
  SizeExpr size; // of the image
  SizeExpr taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  Margins margins;
  SizeExpr places;
  /// The padding that is read after the image: more than asked for if the last window sticks out.
  SizeExpr overhang;

  SizeExpr span() const { return (taps - 1) * dilation + 1; }
  /// How far the last window reaches beyond the image.
  SizeExpr reach() const { return (places - 1) * stride + span() - margins.first - size; }
};

/// The entries of `all` for the spatial axes of an image, with or without a dimension for groups.
template <typename T>
std::span<T> spatialOf(std::vector<T> &all, size_t count, bool channelsLast) {
  return channelsLast ? std::span(all).subspan(1, count) : std::span(all).last(count);
}

void place(Sweep &sweep, const WindowOptions &options) {
  const SizeExpr stride = sweep.stride;
  if (options.padding != WindowOptions::Padding::Given) {
    sweep.places = ceilDiv(sweep.size, stride);
    const SizeExpr total = greater(sweep.reach(), 0);
    const bool isUpper = options.padding == WindowOptions::Padding::SameUpper;
    const SizeExpr before = floorDiv(isUpper ? total : total + 1, 2);
    sweep.margins = {before, total - before};
    sweep.overhang = sweep.margins.second;
    return;
  }
  const auto &[before, after] = sweep.margins;
  const SizeExpr room = sweep.size + before + after - sweep.span();
  sweep.places = options.ceilMode
                     ? lesser(ceilDiv(room, stride) + 1, ceilDiv(sweep.size + before, stride))
                     : floorDiv(room, stride) + 1;
  if (sweep.reach().constant())
    sweep.overhang = max(sweep.reach(), 0);
  else
    sweep.overhang = options.ceilMode ? after + stride - 1 : after;
}

Result<std::vector<Sweep>> sweepsOf(Emitter &emitter, std::string_view name, Value image,
                                    std::span<const SizeExpr> window,
                                    const WindowOptions &options) {
  Shape shape = emitter.shapeOf(image);
  if (window.empty() || shape.size() != window.size() + 2)
    return emitter.error(ErrorKind::Shape,
                         "{} with a window of {} needs an image of {} dimensions, not the shape {}",
                         name, emitter.str(Shape(window.begin(), window.end())), window.size() + 2,
                         emitter.str(shape));
  TW_CHECK(checkWindowOptions(emitter, name, window.size(), options));
  Symbols &symbols = emitter.symbols;
  std::vector<Sweep> sweeps;
  for (auto [axis, size] : llvm::enumerate(spatialOf(shape, window.size(), options.channelsLast))) {
    Sweep &sweep = sweeps.emplace_back(size, window[axis]);
    sweep.stride = options.strides.empty() ? 1 : options.strides[axis];
    sweep.dilation = options.dilations.empty() ? 1 : options.dilations[axis];
    if (!options.margins.empty() && options.padding == WindowOptions::Padding::Given)
      sweep.margins = options.margins[axis];
    if (!symbols.requireAtMost(0, lesser(sweep.margins.first, sweep.margins.second)))
      return emitter.error(ErrorKind::Input, "{} cannot have a negative padding", name);
    if (!symbols.requireAtMost(1, sweep.taps))
      return emitter.error(ErrorKind::Shape, "{} cannot have a window of size {}", name,
                           emitter.str(sweep.taps));
    place(sweep, options);
    if (!symbols.requireAtMost(1, sweep.places))
      return emitter.error(ErrorKind::Shape,
                           "{}'s window spans {} elements, but the padded image {} has only {}",
                           name, emitter.str(sweep.span()), emitter.str(shape),
                           emitter.str(size + sweep.margins.first + sweep.margins.second));
  }
  return sweeps;
}

/// Numbers the loops of a nest as they are asked for.
class Loops {
public:
  explicit Loops(Emitter &emitter) : context(emitter.builder.getContext()) {}

  std::vector<AffineExpr> add(size_t more) {
    std::vector<AffineExpr> added;
    while (added.size() < more)
      added.push_back(mlir::getAffineDimExpr(count++, context));
    return added;
  }

private:
  mlir::MLIRContext *context;
  unsigned count = 0;
};

/// The padded image, as the loops `taps` read it from the places that `indices` name.
Result<Operand> windowsOf(Builder &builder, Value image, Value padding, ElementType type,
                          std::span<const Sweep> sweeps, std::vector<AffineExpr> indices,
                          std::span<const AffineExpr> taps, bool channelsLast) {
  std::vector<Margins> margins(image.rank());
  for (auto [sweep, tap, index, widths] :
       llvm::zip_equal(sweeps, taps, spatialOf(indices, sweeps.size(), channelsLast),
                       spatialOf(margins, sweeps.size(), channelsLast))) {
    index = index * sweep.stride + tap * sweep.dilation;
    widths = {sweep.margins.first, sweep.overhang};
  }
  TW_TRY(const Value padded, builder.pad(image, margins, padding));
  return Operand{.value = padded, .type = type, .indices = std::move(indices)};
}

/// `shape`, an image's, with the sizes of the result along the spatial axes.
Shape withPlaces(Shape shape, std::span<const Sweep> sweeps, bool channelsLast) {
  for (auto [size, sweep] : llvm::zip_equal(spatialOf(shape, sweeps.size(), channelsLast), sweeps))
    size = sweep.places;
  return shape;
}

/// `shape` with two dimensions, the groups and what each has, in place of the dimension `dim`.
Shape grouped(Shape shape, size_t dim, const SizeExpr &groups) {
  if (groups != 1) {
    shape[dim] = floorDiv(shape[dim], groups);
    shape.insert(shape.begin() + dim, groups);
  }
  return shape;
}

/// The loop nest of a convolution. With groups, its operands and `shape` have their dimension.
Result<Value> convolve(Builder &builder, Emitter &emitter, Value image, Value weights,
                       const Shape &shape, ElementType type, std::span<const Sweep> sweeps,
                       bool channelsLast) {
  const size_t count = sweeps.size();
  Loops loops(emitter);
  std::vector<AffineExpr> ofImage = loops.add(shape.size());
  const size_t channelCount = shape.size() - count - 1;
  const std::span<AffineExpr> channels =
      std::span(ofImage).subspan(channelsLast ? count + 1 : 1, channelCount);
  const std::vector<AffineExpr> reduced = loops.add(count + 1);
  const std::span<const AffineExpr> taps = std::span(reduced).subspan(channelsLast ? 0 : 1, count);
  // The weights have the result's channels and the reduced loops, in the order of the layout.
  std::vector<AffineExpr> ofWeights = reduced;
  ofWeights.insert(channelsLast ? ofWeights.end() : ofWeights.begin(), channels.begin(),
                   channels.end());
  channels.back() = channelsLast ? reduced.back() : reduced.front();

  const Value zero = builder.literalInteger(0);
  TW_TRY(const Value zeros, builder.full(shape, zero, type));
  TW_TRY(const Operand windows,
         windowsOf(builder, image, zero, type, sweeps, ofImage, taps, channelsLast));
  const std::array operands{windows, Operand{.value = weights, .type = type, .indices = ofWeights}};
  return emitter.reduce(zeros, static_cast<int>(reduced.size()), operands,
                        [](std::span<const Expr> e) { return e[2] + e[0] * e[1]; });
}

/// Whether a pool should join the columns of its windows first, and then those along the last axis.
/// Windows that overlap share their columns, and the first pass reads whole rows of the image.
bool isWorthTwoPasses(std::span<const Sweep> sweeps, bool channelsLast) {
  const auto tapsOf = [](const Sweep &sweep) {
    return static_cast<double>(sweep.taps.constant().value_or(1));
  };
  double height = 1;
  for (const Sweep &sweep : sweeps.first(sweeps.size() - 1))
    height *= tapsOf(sweep);
  const Sweep &last = sweeps.back();
  const double width = tapsOf(last);
  const double overlap = width - static_cast<double>(last.stride);
  return 2 * (height + width) <= height * width && last.places != 1 &&
         (channelsLast ? overlap > 0 : overlap >= 0);
}

/// The sweep that leaves an axis of this size as it is.
Sweep still(const SizeExpr &size) { return {.size = size, .taps = 1, .places = size}; }

/// Joins the elements of each window. `identity` pads the image too.
Result<Value> pool(Builder &builder, Emitter &emitter, Value image, ElementType type,
                   Value identity, Expr (*combine)(Expr, Expr), std::vector<Sweep> sweeps,
                   bool channelsLast) {
  if (isWorthTwoPasses(sweeps, channelsLast)) {
    std::vector<Sweep> columns = sweeps;
    columns.back() = still(sweeps.back().size);
    TW_TRY(image, pool(builder, emitter, image, type, identity, combine, columns, channelsLast));
    for (Sweep &sweep : std::span(sweeps).first(sweeps.size() - 1))
      sweep = still(sweep.places);
  }
  Loops loops(emitter);
  const std::vector<AffineExpr> places = loops.add(image.rank());
  const std::vector<AffineExpr> taps = loops.add(sweeps.size());
  TW_TRY(const Value initial,
         builder.full(withPlaces(image.shape(), sweeps, channelsLast), identity, type));
  TW_TRY(const Operand windows,
         windowsOf(builder, image, identity, type, sweeps, places, taps, channelsLast));
  Shape window;
  for (const Sweep &sweep : sweeps)
    window.push_back(sweep.taps);
  TW_CHECK(emitter.checkShape(window));
  const std::array operands{
      windows, Operand{.value = emitter.empty(window, type), .type = type, .indices = taps}};
  return emitter.reduce(initial, static_cast<int>(taps.size()), operands,
                        [&](std::span<const Expr> e) { return combine(e[2], e[0]); });
}

/// How many taps count, at each place along one axis. The places are followed by `rank - 1` ones.
/// Nothing if they all count everywhere.
std::optional<Term> countedTaps(Builder &builder, Emitter &emitter, const Sweep &sweep, size_t rank,
                                bool countsPadding, ElementType type) {
  // From the start of the padded image.
  const SizeExpr first = countsPadding ? 0 : sweep.margins.first;
  const SizeExpr extra = countsPadding ? sweep.margins.second : 0;
  const SizeExpr end = sweep.margins.first + sweep.size + extra;
  if (first == 0 && isAlwaysAtMost(sweep.overhang, extra))
    return std::nullopt;
  Shape shape(rank, 1);
  shape[0] = sweep.places;
  const ElementType integer = positionType(end + sweep.span() + sweep.stride);
  const Term start = Term(builder, emitter.positions(shape, 0, integer)) * sweep.stride;
  const auto tapsBefore = [&](const SizeExpr &limit) {
    const Term room = (start.apply("negative") + (limit + sweep.dilation - 1)).apply("maximum", 0);
    return (sweep.dilation == 1 ? room : room.apply("floor_divide", sweep.dilation))
        .apply("minimum", sweep.taps);
  };
  return (first == 0 ? tapsBefore(end) : tapsBefore(end) - tapsBefore(first)).to(type);
}

} // namespace

Status checkWindowOptions(const Emitter &emitter, std::string_view name, size_t count,
                          const WindowOptions &options) {
  constexpr int64_t kLargestStep = int64_t{1} << 31;
  for (const size_t given :
       {options.strides.size(), options.dilations.size(), options.margins.size()})
    if (given != 0 && given != count)
      return emitter.error(ErrorKind::Shape,
                           "{} needs strides, dilations and paddings for {} axes, but got {}", name,
                           count, given);
  for (const int64_t step : llvm::concat<const int64_t>(options.strides, options.dilations))
    if (step < 1 || step > kLargestStep)
      return emitter.error(ErrorKind::Input, "{} cannot have a stride or a dilation of {}", name,
                           step);
  return {};
}

Result<Value> Builder::convolution(Value image, Value weights, std::optional<Value> bias,
                                   const SizeExpr &groups, const WindowOptions &options,
                                   std::optional<ElementType> given) {
  const auto refuse = [&](const std::string &reason) {
    return emitter
        ->error(ErrorKind::Shape, "cannot convolve the image {} with the weights {}: {}",
                emitter->str(image.shape()), emitter->str(weights.shape()), reason)
        .note("the weights have the dimensions {}",
              options.channelsLast ? "(window..., channels / groups, filters)"
                                   : "(filters, channels / groups, window...)");
  };
  if (image.rank() < 3 || weights.rank() != image.rank())
    return refuse("they need the same number of dimensions, and at least 3");
  const bool isLast = options.channelsLast;
  const size_t count = image.rank() - 2;
  const size_t channelDim = isLast ? count + 1 : 1;
  const size_t filterDim = isLast ? count + 1 : 0;
  const SizeExpr &filters = weights.shape()[filterDim];
  Symbols &symbols = emitter->symbols;
  if (!symbols.requireAtMost(1, groups) ||
      symbols.equate(std::array{SizePair(filters, floorDiv(filters, groups) * groups)}))
    return refuse(fmt::format("{} filters do not make {} groups", emitter->str(filters),
                              emitter->str(groups)));
  const SizeExpr channels = weights.shape()[isLast ? count : 1] * groups;
  if (symbols.equate(std::array{SizePair(image.shape()[channelDim], channels)}))
    return refuse(fmt::format("with groups={}, the weights are for {} channels",
                              emitter->str(groups), emitter->str(channels)));
  if (bias &&
      (bias->rank() != 1 || symbols.equate(std::array{SizePair(bias->shape()[0], filters)})))
    return refuse(fmt::format("the bias needs the shape ({}), not {}", emitter->str(filters),
                              emitter->str(bias->shape())));
  TW_TRY(const ElementType type,
         given ? *given : emitter->located(promoteTypes(image.type(), weights.type())));
  TW_TRY(const std::vector<Sweep> sweeps,
         sweepsOf(*emitter, "a convolution", image,
                  std::span(weights.shape()).subspan(isLast ? 0 : 2, count), options));

  Shape shape = withPlaces(emitter->shapeOf(image), sweeps, isLast);
  shape[channelDim] = filters;
  TW_TRY(const Value groupedImage,
         reshape(image, grouped(emitter->shapeOf(image), channelDim, groups)));
  TW_TRY(const Value groupedWeights, reshape(weights, grouped(weights.shape(), filterDim, groups)));
  Term sums = Term(*this, convolve(*this, *emitter, groupedImage, groupedWeights,
                                   grouped(shape, channelDim, groups), type, sweeps, isLast))
                  .reshape(shape);
  if (!bias)
    return sums;
  Shape alongChannels(shape.size() - channelDim, 1);
  alongChannels[0] = filters;
  return sums + reshape(*bias, alongChannels);
}

Result<Value> Builder::maxPool(Value image, const Shape &window, const WindowOptions &options) {
  TW_TRY(const std::vector<Sweep> sweeps, sweepsOf(*emitter, "a pool", image, window, options));
  return pool(*this, *emitter, image, image.type(),
              limitOf(*this, image.type(), /*isHighest=*/false), maximum, sweeps,
              options.channelsLast);
}

Result<Value> Builder::averagePool(Value image, const Shape &window, const WindowOptions &options,
                                   bool countsPadding) {
  TW_TRY(const std::vector<Sweep> sweeps, sweepsOf(*emitter, "a pool", image, window, options));
  const ElementType type = meanType(image.type());
  const Term sums(*this, pool(*this, *emitter, image, wideType(type), literalInteger(0), operator+,
                              sweeps, options.channelsLast));
  SizeExpr everywhere = 1;
  std::optional<Term> counts;
  for (auto [axis, sweep] : llvm::enumerate(sweeps)) {
    const size_t rank = sweeps.size() - axis + (options.channelsLast ? 1 : 0);
    if (const auto taps = countedTaps(*this, *emitter, sweep, rank, countsPadding, wideType(type)))
      counts = counts ? *counts * *taps : *taps;
    else
      everywhere = everywhere * sweep.taps;
  }
  return (counts ? sums / (*counts * everywhere) : sums / everywhere).to(type);
}

} // namespace tw::graph
