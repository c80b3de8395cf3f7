// A message is the number of its frames, then the size and the bytes of each.
#include "tune/Channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace tw::tune {
namespace {

constexpr int kTickMilliseconds = 20;

bool isOver(ssize_t moved) {
  return moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR);
}

} // namespace

/// It counts ticks, and reads no clock, so the time that a process spends suspended is not counted.
Channel::Or<void> Channel::await(short events, const Patience &patience) const {
  pollfd watched{socket, events};
  for (int64_t waited = 0; waited < patience.seconds * 1000; waited += kTickMilliseconds) {
    if (patience.isCancelled != nullptr && *patience.isCancelled)
      return tl::unexpected(End::Cancelled);
    if (poll(&watched, 1, kTickMilliseconds) > 0)
      return {};
  }
  return tl::unexpected(End::TimedOut);
}

Channel::Or<void> Channel::write(const void *bytes, size_t count, const Patience &patience) const {
  for (size_t done = 0; done < count;) {
    if (const Or<void> ready = await(POLLOUT, patience); !ready)
      return ready;
    const ssize_t sent = ::send(socket, static_cast<const char *>(bytes) + done, count - done,
                                MSG_DONTWAIT | MSG_NOSIGNAL);
    if (isOver(sent))
      return tl::unexpected(End::Closed);
    done += std::max<ssize_t>(sent, 0);
  }
  return {};
}

Channel::Or<void> Channel::read(void *bytes, size_t count, const Patience &patience) const {
  for (size_t done = 0; done < count;) {
    if (const Or<void> ready = await(POLLIN, patience); !ready)
      return ready;
    const ssize_t got = recv(socket, static_cast<char *>(bytes) + done, count - done, MSG_DONTWAIT);
    if (isOver(got))
      return tl::unexpected(End::Closed);
    done += std::max<ssize_t>(got, 0);
  }
  return {};
}

Channel::Or<void> Channel::send(const Frames &frames, const Patience &patience) const {
  const uint64_t count = frames.size();
  Or<void> status = write(&count, sizeof count, patience);
  for (const std::string &frame : frames) {
    const uint64_t size = frame.size();
    status = status.and_then([&] { return write(&size, sizeof size, patience); }).and_then([&] {
      return write(frame.data(), size, patience);
    });
  }
  return status;
}

Channel::Or<Frames> Channel::receive(const Patience &patience) const {
  uint64_t count = 0;
  Frames frames;
  Or<void> status = read(&count, sizeof count, patience);
  while (status && frames.size() < count) {
    uint64_t size = 0;
    status = read(&size, sizeof size, patience).and_then([&] {
      return read(frames.emplace_back(size, '\0').data(), size, patience);
    });
  }
  return status.map([&] { return std::move(frames); });
}

bool Channel::isClosedWithin(int milliseconds) const {
  pollfd watched{socket, POLLRDHUP};
  return poll(&watched, 1, milliseconds) > 0;
}

} // namespace tw::tune
