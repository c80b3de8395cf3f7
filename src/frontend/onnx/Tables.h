// Each file of operators gives its rows, and Operators.cpp joins them.
#pragma once

#include "frontend/onnx/Operator.h"

namespace tw::frontend::onnx {

Operators activationOperators();
Operators arithmeticOperators();
Operators attentionOperators();
Operators controlOperators();
Operators indexingOperators();
Operators layerOperators();
Operators loopOperators();
Operators movementOperators();
Operators productOperators();
Operators quantizationOperators();
Operators rearrangingOperators();
Operators recurrentOperators();
Operators reductionOperators();
Operators resizeOperators();
Operators samplingOperators();
Operators shapeOperators();
Operators signalOperators();
Operators statisticsOperators();
Operators windowOperators();

} // namespace tw::frontend::onnx
