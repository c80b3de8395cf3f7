// Messages over a socket, with a limit on how long to wait for the other side.
#pragma once

#include <tl/expected.hpp>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

namespace tw::tune {

/// Owns a file descriptor.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  Descriptor &operator=(Descriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  operator int() const { return number; }

private:
  int number;
};

using Frames = std::vector<std::string>;

struct Patience {
  double seconds = INFINITY;
  const std::atomic<bool> *isCancelled = nullptr;
};

class Channel {
public:
  enum class End : uint8_t { Closed, TimedOut, Cancelled };
  template <typename T>
  using Or = tl::expected<T, End>;

  explicit Channel(Descriptor socket = Descriptor()) : socket(std::move(socket)) {}

  Or<void> send(const Frames &frames, const Patience &patience = {}) const;
  Or<Frames> receive(const Patience &patience = {}) const;
  /// Waits up to so many milliseconds, or for ever if that is negative.
  bool isClosedWithin(int milliseconds) const;

private:
  Or<void> await(short events, const Patience &patience) const;
  Or<void> write(const void *bytes, size_t count, const Patience &patience) const;
  Or<void> read(void *bytes, size_t count, const Patience &patience) const;

  Descriptor socket;
};

} // namespace tw::tune
