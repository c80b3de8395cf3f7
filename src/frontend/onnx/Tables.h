// Each file of operators gives its rows, and Operators.cpp joins them.
#pragma once

#include "frontend/onnx/Operator.h"

namespace tw::frontend::onnx {

Operators arithmeticOperators();
Operators controlOperators();
Operators layerOperators();
Operators movementOperators();
Operators reductionOperators();
Operators shapeOperators();
Operators windowOperators();

} // namespace tw::frontend::onnx
