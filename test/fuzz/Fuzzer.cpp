#include "Fuzzer.h"

#include <cstdlib>

namespace tw {

void expect(bool holds, std::string_view property) {
  if (holds)
    return;
  fmt::print(stderr, "this does not hold: {}\n", property);
  std::abort();
}

void expectClear(const Error &error) {
  const std::string text = error.str();
  expect(error.kind != ErrorKind::Internal && !error.message.empty(),
         "bad input is named: " + text);
  expect(text.find_first_of("\0\r\x1b", 0, 3) == text.npos, "a message has no control characters");
}

} // namespace tw

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tw::fuzz({reinterpret_cast<const char *>(data), size});
  return 0;
}

/// LLVM's archives do not undo the poison that its headers apply under ASan. A large allocation
/// fails, so the code has to expect that.
const char *__asan_default_options() {
  return "allow_user_poisoning=0:allocator_may_return_null=1:max_allocation_size_mb=64:"
         "quarantine_size_mb=16:malloc_context_size=2:handle_abort=1";
}

const char *__ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
