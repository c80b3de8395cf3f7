#pragma once

#include "frontend/onnx/Operator.h"

namespace tw::frontend::onnx {

/// From the attributes auto_pad, pads, strides, dilations and ceil_mode. Each list has an entry for
/// each spatial axis.
Result<graph::WindowOptions> windowOptionsOf(const Node &node, size_t spatialRank);

} // namespace tw::frontend::onnx
