// Windows and Fourier transforms. A transform is a product with the matrix of its waves, so its
// time grows with the square of its length.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"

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

/// `signal` is (..., samples, 1 or 2), and the result (..., frequencies, 2), or 1 if it is real.
Result<Value> transformed(Builder &builder, Value signal, const Transform &transform) {
  const SizeExpr parts = signal.shape().back();
  if (parts != 1 && parts != 2)
    return fail(ErrorKind::Shape, "a signal's last size must be 1, or 2 if it is complex");
  const SizeExpr &length = transform.length;
  const SizeExpr half = floorDiv(length, 2) + 1;
  const bool givesReal = transform.isOneSided && transform.isInverse;
  const SizeExpr inputs = min(signal.shape()[signal.rank() - 2], givesReal ? half : length);
  const Term input = positions(builder, inputs, 1);
  const Term output = positions(builder, transform.isOneSided && !givesReal ? half : length);
  const Term angles =
      (input * output).apply("remainder", length) * (transform.isInverse ? kTurn : -kTurn) / length;

  Term x = Term(builder, signal).to(ElementType::F64).slice(-2, {.stop = inputs});
  if (givesReal) // The frequencies that are left out double those that they mirror.
    x = (input * 2).apply("remainder", length).apply("equal", 0).apply("where", x, x * 2);
  const auto product = [&](int64_t part, std::string_view wave) {
    return x.at(signal.rank() - 1, part).then(&Builder::matmul, angles.apply(wave), {});
  };
  Terms sums{product(0, "cos"), product(0, "sin")};
  if (parts == 2)
    sums = {sums[0] - product(1, "sin"), sums[1] + product(1, "cos")};
  const Term result = givesReal ? sums[0].expandDims({-1}) : stack(sums, -1);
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
