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
#include <vector>

namespace tw::nvidia {

enum class Tool : uint8_t { Ptxas, Libdevice, Nvdisasm, Tileiras };

/// The error says what to install.
Result<std::filesystem::path> findTool(Tool tool);
/// All of them, in that order. There is at least one.
Result<std::vector<std::filesystem::path>> findCopies(Tool tool);

struct ToolRun {
  std::string log;    // standard output and error
  std::string output; // the file that `outputFlag` asked for
};

/// Runs `program flags... [outputFlag OUTPUT] [INPUT]`, with both files in a temporary folder. If
/// the program fails, the error is Internal. It is stopped after TILEWRIGHT_TOOL_SECONDS.
Result<ToolRun> runTool(const std::filesystem::path &program, const std::vector<std::string> &flags,
                        std::string_view input = {}, std::string_view outputFlag = {});
/// What a program says its version is: "13.0.88".
Result<std::string> releaseOf(const std::filesystem::path &program);

struct Assembler {
  std::filesystem::path path;
  std::string version; // "13.0.88"
};

/// Finds ptxas and asks for its version.
Result<Assembler> findAssembler();

/// From PTX to a cubin for `chip`, such as "sm_90a". ptxas also gets `flags`, and what it says of
/// code that it accepts goes to `log`.
Result<std::string> assemble(std::string_view ptx, std::string_view chip,
                             std::vector<std::string> flags = {}, std::string *log = nullptr);
/// Identifies ptxas and libdevice, for the cache's key.
Result<std::string> toolFingerprint();

/// From a cubin to SASS text.
Result<std::string> disassemble(std::string_view cubin);

} // namespace tw::nvidia
