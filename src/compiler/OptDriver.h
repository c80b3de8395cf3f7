#pragma once

namespace tw {

/// mlir-opt's driver, with our dialects and passes and the upstream ones that they meet. It reads
/// LLVM's global options, so it is for a process of its own. False if it failed.
bool runOptDriver(int argc, char **argv);

} // namespace tw
