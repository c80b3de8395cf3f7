// Runs the kernels of an AMD code object on the host, from the LLVM IR that it carries when
// TILEWRIGHT_ROCM_EMBED_IR is set. That checks all but LLVM's code generator for AMD.
//
// The IR is compiled for the host, and each lane runs it in a fiber. The amdgcn intrinsics become
// calls of the emulator, and so does a check of each access to global or shared memory.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

namespace tw::amdgpu {

struct Launch {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  size_t sharedBytes; // beyond those that the kernel declares
  void **parameters;
  /// Whether kernels may touch these bytes.
  std::function<bool(const void *start, size_t bytes)> isAllocated;
};

class CodeObject {
public:
  virtual ~CodeObject() = default;
  /// Gives the fault, if there is one.
  virtual std::optional<std::string> run(const std::string &kernel, const Launch &launch) = 0;
};

/// The one symbol of the emulator's library, which brings in LLVM and so is opened only if needed.
/// The caller owns the result.
extern "C" CodeObject *twEmulate(std::string_view hsaco);

} // namespace tw::amdgpu
