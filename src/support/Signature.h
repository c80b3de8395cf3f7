// What a function takes and gives. The graph, the module file and the runtime share it.
#pragma once

#include "support/ElementType.h"
#include "support/SizeExpr.h"

#include <optional>
#include <string>
#include <vector>

namespace tw {

/// The alignment in bytes that kernels get their widest accesses from.
inline constexpr int kVectorAlignment = 16;

struct Parameter {
  std::string name;
  ElementType type = ElementType::F32;
  Shape shape;
  /// The layout that the code is compiled for: a stride in elements for each dimension, and the
  /// bytes that the first element's address is a multiple of. An array that has another is copied.
  Shape strides;
  int alignment = kVectorAlignment;
  /// An f64 argument that is passed by value, as a Python float is. It has no shape.
  bool isScalar = false;
  /// For a result: the memref argument whose new contents it is.
  std::optional<int> tiedArgument;
  /// For a scalar that has to be an integer: the symbol that gets its value.
  std::optional<int> symbol;
  /// For a tied result: kernels read and write it alone, so it starts as a copy of the argument.
  bool isUpdatedInPlace = false;
};

struct Signature {
  std::string name;
  /// The names of s0, s1, ... Each gets its value from a scalar, or stands alone as a size or a
  /// stride of some parameter. Only sizes are never negative.
  std::vector<std::string> symbols;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  std::vector<Guard> constraints;
  /// The results are what a Toy program prints, in order.
  bool printsAsToy = false;
};

} // namespace tw
