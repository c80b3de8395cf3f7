// Windows and Fourier transforms. A transform is a product with the matrix of its waves, or, by
// Cooley and Tukey's method, with a small one for each factor of its length.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"

#include <cmath>
#include <numbers>

namespace tw::frontend::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// The sum over k of coefficients[k] * cos(k * angle).
Status cosineWindow(Node &node, const Numbers &coefficients) {
  TW_TRY(const SizeExpr size, node.size(0));
  TW_TRY(const ElementType type, typeAttribute(node, "output_datatype", ElementType::F32));
  const Term angle = positions(node.builder, size, 0, ElementType::F64) * kTurn /
                     (node.flag("periodic", true) ? size : size - 1);
  Term sum(node.builder, node.builder.literalFloat(coefficients[0]));
  for (size_t order = 1; order < coefficients.size(); ++order)
    sum = sum + (angle * order).apply("cos") * coefficients[order];
  return node.give(sum.to(type));
}

Status hammingWindow(Node &node) {
  if (node.opset < 29)
    return cosineWindow(node, {25.0 / 46, -21.0 / 46});
  return cosineWindow(node, {node.attribute("alpha", 0.54), -node.attribute("beta", 0.46)});
}

struct Transform {
  SizeExpr length;
  bool isInverse = false;
  /// The spectrum is that of a real signal, and only its first half is there.
  bool isOneSided = false;
};

/// What part `from` of a complex number adds to part `to` of it, as it turns by `steps` / `length`.
Term rotation(const Term &steps, const SizeExpr &length, const Term &from, const Term &to) {
  const Term quarters = (steps * 4 + (from - to) * length).apply("remainder", length * 4);
  return (quarters * (kTurn / 4) / length).apply("cos");
}

/// The factor that is split off a length, or 1 to leave it whole.
int64_t radixOf(const SizeExpr &length) {
  constexpr int64_t kLongestWhole = 64;
  constexpr int64_t kLargestRadix = 32;
  const int64_t known = length.constant().value_or(0);
  if (known <= kLongestWhole)
    return 1;
  int64_t radix = std::min(kLargestRadix, static_cast<int64_t>(std::sqrt(known)));
  while (known % radix != 0)
    --radix;
  return radix;
}

/// From (rows, 1 or 2, at most `length` samples) to (rows, 2, `count` frequencies).
Result<Value> spectrumOf(const Term &x, const SizeExpr &length, const SizeExpr &count, int sign) {
  Builder &builder = x.builder();
  TW_TRY(const Value signal, x);
  const SizeExpr rows = signal.shape()[0];
  const SizeExpr parts = signal.shape()[1];
  const SizeExpr samples = signal.shape()[2];
  const auto line = [&](const SizeExpr &size, int64_t trailing) {
    return positions(builder, size, trailing);
  };
  const int64_t radix = radixOf(length);
  if (radix == 1) {
    const Term waves =
        rotation(line(samples, 2) * line(count, 0) * sign, length, line(parts, 3), line(2, 1));
    return x.reshape({rows, parts * samples})
        .then(&Builder::matmul, waves.reshape({parts * samples, count * 2}), {})
        .reshape({rows, 2, count});
  }
  const SizeExpr rest = floorDiv(length, radix);
  const Term waves =
      rotation(line(radix, 3) * line(radix, 0) * sign, radix, line(parts, 1), line(2, 2));
  const Term columns = padAlong(x, 2, {0, length - samples}, builder.literalInteger(0))
                           .reshape({rows, parts * radix, rest});
  const Term coarse = waves.reshape({2 * radix, parts * radix})
                          .then(&Builder::matmul, columns, {})
                          .reshape({rows, radix, 2, 1, rest});
  const auto turned = [&](int64_t part) {
    const Term from(builder, builder.literalInteger(part));
    return coarse.at(2, part) *
           rotation(line(radix, 2) * line(rest, 0) * sign, length, from, line(2, 1));
  };
  const Term fine(builder, spectrumOf((turned(0) + turned(1)).reshape({rows * radix, 2, rest}),
                                      rest, rest, sign));
  return fine.reshape({rows, radix, 2, rest})
      .permute({0, 2, 3, 1})
      .reshape({rows, 2, length})
      .slice(2, {.stop = count});
}

/// `signal` is (..., samples, 1 or 2), and the result (..., frequencies, 2), or 1 if it is real.
Result<Value> transformed(Builder &builder, Value signal, const Transform &transform) {
  Shape shape = signal.shape();
  const SizeExpr parts = shape.back();
  if (parts != 1 && parts != 2)
    return fail(ErrorKind::Shape, "a signal's last size must be 1, or 2 if it is complex");
  const SizeExpr &length = transform.length;
  const SizeExpr half = floorDiv(length, 2) + 1;
  const bool givesReal = transform.isOneSided && transform.isInverse;
  const SizeExpr inputs = min(shape[signal.rank() - 2], givesReal ? half : length);
  const SizeExpr outputs = transform.isOneSided && !givesReal ? half : length;
  shape.resize(shape.size() - 2);

  Term x = Term(builder, signal).to(ElementType::F64).slice(-2, {.stop = inputs});
  if (givesReal) { // The frequencies that are left out double those that they mirror.
    const Term isOwnMirror =
        (positions(builder, inputs, 1) * 2).apply("remainder", length).apply("equal", 0);
    x = isOwnMirror.apply("where", x, x * 2);
  }
  x = x.reshape({elementCount(shape), inputs, parts}).permute({0, 2, 1});
  const Term spectrum(builder, spectrumOf(x, length, outputs, transform.isInverse ? 1 : -1));
  shape.insert(shape.end(), {outputs, 2});
  const Term result =
      spectrum.permute({0, 2, 1}).reshape(shape).slice(-1, {.stop = givesReal ? 1 : 2});
  return transform.isInverse ? result / length : result;
}

Status fourierTransform(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  TW_TRY(const int64_t given,
         node.has(2) ? node.integer(2) : node.attribute("axis", node.opset < 20 ? 1 : -2));
  TW_TRY(const int64_t axis, node.axis(given, std::ssize(shape)));
  Transform transform{shape[axis], node.flag("inverse"), node.flag("onesided")};
  if (node.has(1)) {
    TW_TRY(transform.length, node.size(1));
  } else if (transform.isInverse && transform.isOneSided) {
    transform.length = (shape[axis] - 1) * 2;
  }
  TW_TRY(const Value signal, node.builder.moveAxes(node.input(0), {axis}, {-2}));
  const Term spectrum(node.builder, transformed(node.builder, signal, transform));
  return giveRounded(node, spectrum.then(&Builder::moveAxes, {-2}, {axis}));
}

Status shortTimeFourierTransform(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 3));
  TW_TRY(const SizeExpr step, node.size(1));
  TW_TRY(const SizeExpr length,
         node.has(3) ? node.size(3) : (node.has(2) ? elementCount(node.shape(2)) : shape[1]));
  TW_CHECK(builder.require({Guard::Kind::AtMost, 1, step}));
  const Term samples = positions(builder, floorDiv(shape[1] - length, step) + 1, 1) * step +
                       positions(builder, length);
  const Term frames = wide(node, 0).then(&Builder::take, samples, 1);
  TW_TRY(const Value signal, node.has(2) ? frames *asLine(term(node, 2), 1) : frames);
  const Transform transform{.length = length, .isOneSided = node.flag("onesided", true)};
  return giveRounded(node, {builder, transformed(builder, signal, transform)});
}

} // namespace

Operators signalOperators() {
  return {{"BlackmanWindow", [](Node &node) { return cosineWindow(node, {0.42, -0.5, 0.08}); }},
          {"DFT", fourierTransform},
          {"HammingWindow", hammingWindow},
          {"HannWindow", [](Node &node) { return cosineWindow(node, {0.5, -0.5}); }},
          {"STFT", shortTimeFourierTransform, 2}};
}

} // namespace tw::frontend::onnx
