// Where NVIDIA's programs and libraries may be. A toolkit and the Python packages have one tree.
#pragma once

#include <filesystem>
#include <vector>

namespace tw {

inline constexpr const char *kCudaFolderVariable = "TILEWRIGHT_CUDA_DIR";

/// What that variable names; empty if it is not set.
std::filesystem::path chosenCudaFolder();
/// The chosen one alone, or else all that are worth a look, in order.
std::vector<std::filesystem::path> cudaFolders();

} // namespace tw
