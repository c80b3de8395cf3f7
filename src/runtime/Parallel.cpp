#include "runtime/Parallel.h"

#include "runtime/Device.h"
#include "support/Forks.h"

#include <atomic>
#include <future>

namespace tw::runtime {

void forEachInParallel(size_t count, const std::function<void(size_t)> &task) {
  const NoForks noForks;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++)
      task(index);
  };
  const size_t threads = count > 1 ? std::min<size_t>(count, defaultThreadCount()) : 1;
  std::vector<std::future<void>> others(threads - 1);
  for (std::future<void> &other : others) // deferred, where no thread can be started
    other = std::async(std::launch::async | std::launch::deferred, work);
  work();
  for (std::future<void> &other : others)
    other.get();
}

} // namespace tw::runtime
