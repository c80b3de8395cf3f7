// Host memory for results, aligned to a cache line.
//
// The system takes large blocks back when they are freed, and each page of the next one then
// faults: for an elementwise kernel, that costs several times the kernel. So some are kept.
#pragma once

#include <cstddef>

namespace tw::python {

struct ResultMemory {
  void *data;
  size_t capacity;

  /// Throws std::bad_alloc.
  static ResultMemory *allocate(size_t bytes);
  /// May be called on any thread, with or without the GIL.
  void release();
};

} // namespace tw::python
