// Spreads the slow parts of compiling and loading over the cores. Kernels have a pool of their own.
#pragma once

#include <cstddef>
#include <functional>

namespace tw::runtime {

/// Calls `task` with each index below `count`, on this thread and up to defaultThreadCount() - 1
/// others, which end before it returns.
void forEachInParallel(size_t count, const std::function<void(size_t)> &task);

} // namespace tw::runtime
