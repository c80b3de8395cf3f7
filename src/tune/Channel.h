// Messages over a socket, with a limit on how long to wait for the other side.
#pragma once

#include "support/Descriptor.h"

#include <tl/expected.hpp>

#include <atomic>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

namespace tw::tune {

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
