// An ONNX model as a graph. Its nodes are translated plainly and in order: Model.h reads the file,
// Scope.h walks the graphs, Operator.h says how one operator is written, and Folder.h computes
// shape arithmetic now. Rewrites across nodes are left to the graph's passes.
#pragma once

#include "frontend/Load.h"

namespace tw::frontend::onnx {

/// The program is called "model". It has the model's inputs and outputs, by their names.
Result<graph::Program> importModel(const Source &source, const LoadOptions &options);

} // namespace tw::frontend::onnx
