// LLVM aborts when its own malloc fails. This makes that a failure of `new`, like any other.
#include "llvm/Support/ErrorHandling.h"

#include <new>

namespace {

void failAsNewDoes(void *, const char *, bool) {
  if (const std::new_handler handler = std::get_new_handler())
    handler();
  throw std::bad_alloc();
}

[[gnu::constructor]] void installHandler() { llvm::install_bad_alloc_error_handler(failAsNewDoes); }

} // namespace
