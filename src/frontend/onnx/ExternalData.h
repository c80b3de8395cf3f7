// Weights that lie in files beside a model. A model may come from anyone, so it can name no file
// outside its own folder.
#pragma once

#include "frontend/onnx/Tensor.h"

#include <filesystem>
#include <map>

namespace tw::frontend::onnx {

/// Reads the `size` bytes that a tensor's `entries` ("location", "offset" and "length") point to.
Result<Bytes> readExternalData(const std::filesystem::path &model,
                               std::map<std::string, std::string> entries, uint64_t size);

} // namespace tw::frontend::onnx
