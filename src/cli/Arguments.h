// The arrays that `tilewright run` calls a function with.
#pragma once

#include "cli/HostArray.h"
#include "support/Signature.h"

#include <map>

namespace tw::cli {

/// Each input is `X.npy` for the next argument that no input names, or `NAME=X.npy`. For a float
/// that is passed by value, a number may stand in place of the file.
Result<std::vector<HostArray>> readArguments(const Signature &signature,
                                             const std::vector<std::string> &inputs);

/// The same arrays every time. Says so on standard error, with the sizes that it had to choose.
Result<std::vector<HostArray>> randomArguments(const Signature &signature,
                                               const std::map<std::string, int64_t> &dims);

/// As "a: f32 (2, 3), alpha: number".
std::string describe(const std::vector<Parameter> &parameters, const Signature &signature);

} // namespace tw::cli
