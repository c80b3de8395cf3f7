// What flows along an edge of an ONNX graph while it is imported.
//
// A tensor is a value of the graph being built, or its elements are known now: it is a constant of
// the model, or the result of shape arithmetic. Known integers may depend on symbols, as the
// (batch, 12, 64) that an exporter computes for a Reshape. A known tensor enters the graph only if
// some node computes with it.
#pragma once

#include "graph/Builder.h"

#include <memory>
#include <string>

namespace tw::frontend::onnx {

using graph::Value;
using graph::Values;
using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;

inline constexpr size_t kHighestRank = 32;

/// Elements in row-major order, which stay valid while `owner` lives.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// The type that ONNX's TensorProto.DataType numbers so.
Result<ElementType> elementTypeOf(int64_t dataType);

/// Cheap to copy. Without arguments it is the absent tensor, as of an input that is left out.
class Tensor {
public:
  Tensor() = default;
  Tensor(Value value);
  static Tensor ofBytes(ElementType type, Shape shape, Bytes bytes);
  /// There is a size for each element. The type is a float only if they depend on symbols.
  static Tensor ofSizes(ElementType type, Shape shape, Shape sizes);
  /// Of a float type, to which the numbers are rounded.
  static Tensor ofNumbers(ElementType type, Shape shape, const Numbers &numbers);
  /// ONNX's sequence, whose length is known now. It has no type, shape or value.
  static Tensor ofItems(std::vector<Tensor> items);

  explicit operator bool() const { return state != nullptr; }
  ElementType type() const;
  const Shape &shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  /// Null, unless it is a sequence.
  const std::vector<Tensor> *items() const;

  bool isKnown() const;
  /// The elements, if they are known integers or bools, or symbolic sizes that were cast to floats.
  std::optional<Shape> sizes() const;
  /// The elements of any type, if they are known and depend on no symbol.
  std::optional<Numbers> numbers() const;
  /// As sizes(), but also of floats that all are whole numbers.
  std::optional<Shape> wholeNumbers() const;
  /// The same tensor in another shape with as many elements. It must be known.
  Tensor reshaped(Shape shape) const;
  /// With its known elements in the symbols that remain after the constraints so far.
  Tensor resolvedIn(const graph::Builder &builder) const;
  /// Its only element as a weak scalar, if that is known.
  std::optional<Value> scalarIn(graph::Builder &builder) const;
  /// It as an array of the graph.
  Value valueIn(graph::Builder &builder) const;

private:
  struct State;
  explicit Tensor(State state);
  Value materialize(graph::Builder &builder) const;

  std::shared_ptr<State> state;
};

using Tensors = std::vector<Tensor>;

} // namespace tw::frontend::onnx
