#pragma once

#include <string_view>

namespace tw::cuda {

/// The first line that we give the PTX of CUDA Tile kernels. A real driver knows such kernels by
/// their cubin, and launches them in a way of their own. The simulator knows them by this.
inline constexpr std::string_view kTilePtxHeading = "// Made by tileiras\n";

} // namespace tw::cuda
