#pragma once

#include "support/Error.h"

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace tw::runtime {

/// Uninitialized host memory, aligned to kBufferAlignment, that only ever grows.
class AlignedBuffer {
public:
  /// Growing loses the contents.
  Status reserve(size_t bytes) { return bytes <= capacity ? Status() : grow(bytes); }
  std::byte *data() const { return memory.get(); }

private:
  struct Free {
    void operator()(std::byte *pointer) const { std::free(pointer); }
  };

  Status grow(size_t bytes);

  std::unique_ptr<std::byte, Free> memory;
  size_t capacity = 0;
};

} // namespace tw::runtime
