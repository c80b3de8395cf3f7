// Each fuzzer defines fuzz(). Any input may be refused, but none may crash, hang, take much memory
// or break a property that expect() states.
#pragma once

#include "support/Error.h"

#include <cstdint>
#include <string_view>

/// libFuzzer's own changes to bytes. Gives their new count.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace tw {

void fuzz(std::string_view input);

void expect(bool holds, std::string_view property);
/// That the input is blamed, and not the product, in a message that is safe to print.
void expectClear(const Error &error);

template <typename T>
bool isAccepted(const Result<T> &result) {
  if (!result)
    expectClear(result.error());
  return result.has_value();
}

} // namespace tw
