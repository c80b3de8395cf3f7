// The rules for element types that the builder's operators share.
#pragma once

#include "graph/Builder.h"

namespace tw::graph {

/// The type of an operation on `operands`, in which arrays have the say over weak scalars.
Result<ElementType> commonType(std::span<const Value> operands);
/// The smallest float type that NumPy computes a function such as exp of `type` in.
ElementType floatTypeFor(ElementType type);
/// False for an integer literal that is outside the range of the integer type `type`.
bool fitsIn(Value value, ElementType type);

} // namespace tw::graph
