// A vendor's shared library, opened when it is first needed and never closed.
#pragma once

#include "support/Error.h"

#include <dlfcn.h>

namespace tw::runtime {

class DriverLibrary {
public:
  /// One of `names` that the process has loaded, such as PyTorch's copy, or else the first that
  /// opens. The error is the loader's, for the first.
  static Result<DriverLibrary> open(const std::vector<std::string> &names);

  /// Leaves `function` null if it is missing.
  template <typename Function>
  void find(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (function == nullptr)
      missing = name;
  }

  std::string path() const;

  /// The last function that was not found, or null.
  const char *missing = nullptr;

private:
  explicit DriverLibrary(void *handle) : handle(handle) {}

  void *handle;
};

} // namespace tw::runtime
