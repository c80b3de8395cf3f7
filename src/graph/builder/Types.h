// The rules for element types that the builder's operators share.
#pragma once

#include "graph/Builder.h"

namespace tw::graph {

/// The type of an operation on `operands`, in which arrays have the say over weak scalars.
Result<ElementType> commonType(std::span<const Value> operands);
/// The smallest float type that NumPy computes a function such as exp of `type` in.
ElementType floatTypeFor(ElementType type);
/// The type of a sum or a product.
ElementType sumType(ElementType type);
/// The type of a mean.
ElementType meanType(ElementType type);
/// f32 for the 16-bit floats, and otherwise `type`.
ElementType wideType(ElementType type);
/// i32 if that surely holds `size`, and otherwise i64.
ElementType positionType(const SizeExpr &size);
/// The highest or the lowest value of `type` as a literal. For a float it is an infinity.
Value limitOf(Builder &builder, ElementType type, bool isHighest);
/// False for an integer literal that is outside the range of the integer type `type`.
bool fitsIn(Value value, ElementType type);

} // namespace tw::graph
