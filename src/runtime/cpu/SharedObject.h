#pragma once

#include "support/Error.h"

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace tw::runtime {

/// An ELF shared object that is loaded from memory, so that it needs no folder. Only perf cannot
/// read symbols from there: for it, the object is first written to a file that stays.
class SharedObject {
public:
  static Result<std::unique_ptr<SharedObject>> load(std::string_view elf);
  SharedObject(const SharedObject &) = delete;
  ~SharedObject();

  Result<void *> find(const std::string &symbol) const;

private:
  SharedObject() = default;
  Result<std::string> putInMemory(std::string_view elf);

  std::unique_ptr<FILE, int (*)(FILE *)> file{nullptr, std::fclose}; // in memory, for a debugger
  void *handle = nullptr;
};

} // namespace tw::runtime
