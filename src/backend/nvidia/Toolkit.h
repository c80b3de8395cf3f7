// NVIDIA's tools that we use. This header needs no MLIR.
//
// Each is looked for in a CUDA toolkit (CUDA_HOME, CUDA_PATH, the PATH, /usr/local/cuda), then in
// NVIDIA's Python packages (beside our own library, in the active environment, in the development
// one). If TILEWRIGHT_CUDA_DIR is set, that folder is the only place.
#pragma once

#include "support/Error.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace tw::nvidia {

enum class Tool : uint8_t { Ptxas, Libdevice, Nvdisasm };

/// The error says what to install.
Result<std::filesystem::path> findTool(Tool tool);

struct Assembler {
  std::filesystem::path path;
  std::string version; // "13.0.88"
};

/// Finds ptxas and asks for its version.
Result<Assembler> findAssembler();

/// From PTX to a cubin for `chip`, such as "sm_90a".
Result<std::string> assemble(std::string_view ptx, std::string_view chip);
/// From a cubin to SASS text.
Result<std::string> disassemble(std::string_view cubin);

} // namespace tw::nvidia
