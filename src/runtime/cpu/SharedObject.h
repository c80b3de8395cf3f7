#pragma once

#include "support/Error.h"

#include <memory>
#include <string>
#include <string_view>

namespace tw::runtime {

/// An ELF shared object that is loaded from memory. It needs no folder, and keeps no file open.
class SharedObject {
public:
  static Result<std::unique_ptr<SharedObject>> load(std::string_view elf);
  SharedObject(const SharedObject &) = delete;
  ~SharedObject();

  Result<void *> find(const std::string &symbol) const;

private:
  explicit SharedObject(void *handle) : handle(handle) {}

  void *handle;
};

} // namespace tw::runtime
