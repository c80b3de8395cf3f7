// Debian's LLVM calls one function that came with glibc 2.36. With our own, which we do not export,
// a wheel also runs on 2.35, as in Ubuntu 22.04.
#include <sys/random.h>

#include <cstdint>
#include <tuple>

extern "C" uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  std::ignore = getrandom(&bits, sizeof bits, 0); // It cannot fail for so few bytes.
  return bits;
}
