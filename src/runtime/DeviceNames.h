// Which devices there are, and which targets each kind runs.
#pragma once

#include "target/Target.h"

namespace tw::runtime {

/// "hip" for rocm, and "cuda" for both cuda and cutile.
std::string_view deviceNameOf(BackendKind backend);
/// Rocm for "hip:1", and Cuda for "sim". It opens nothing.
Result<BackendKind> backendOfDevice(std::string_view name);
/// How many devices of a GPU back end its driver sees. An error says why there are none.
Result<int> gpuCount(BackendKind backend);

} // namespace tw::runtime
