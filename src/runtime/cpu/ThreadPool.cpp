#include "runtime/cpu/ThreadPool.h"

#include "runtime/AlignedBuffer.h"
#include "runtime/Device.h"
#include "support/Forks.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

namespace tw::runtime {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kOpen = 1U << 31;

/// A waiting thread keeps its core at first, then offers it to others, and then sleeps.
constexpr auto kYieldAfter = 20us;
constexpr auto kSleepAfter = 500us;
constexpr int kSpinsBetweenClockReads = 64;

/// A thread claims this part of what is left of a range: few claims, and a fine-grained end.
constexpr int64_t kClaimDivisor = 4;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

std::atomic<ThreadPool *> sharedPool;

[[gnu::constructor]] void forgetPoolAtFork() {
  pthread_atfork(nullptr, nullptr, [] { sharedPool = nullptr; });
}

} // namespace

uint32_t ThreadPool::Signal::awaitChange(uint32_t seen) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int spin = 0; spin < kSpinsBetweenClockReads; ++spin) {
      if (const uint32_t now = value.load(); now != seen)
        return now;
      relax();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kSleepAfter) {
      ++sleepers;
      syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers;
    } else if (waited > kYieldAfter) {
      std::this_thread::yield();
    }
  }
}

void ThreadPool::Signal::wake(int count) {
  if (sleepers > 0)
    syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, count);
}

ThreadPool::ThreadPool(int threads) : ranges(threads), threadIds(threads) {
  try {
    for (; workerCount + 1 < threads; ++workerCount)
      std::thread(&ThreadPool::serve, this, workerCount + 1).detach();
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
    // The process may have no more threads, or no memory. Those that did start take over.
  }
}

ThreadPool &ThreadPool::shared() {
  if (sharedPool == nullptr) {
    static std::mutex starting;
    const NoForks noForks;
    if (const std::scoped_lock lock(starting); sharedPool == nullptr)
      sharedPool = new ThreadPool(defaultThreadCount());
  }
  return *sharedPool;
}

void ThreadPool::run(const CpuJob &newJob, void *scratch) {
  if (ranges.size() == 1 || taken.test_and_set(std::memory_order_acquire))
    return newJob.kernel(newJob.operands, 0, newJob.programs, scratch);

  const int count = static_cast<int>(std::min<int64_t>(std::ssize(ranges), newJob.programs));
  int64_t first = 0;
  for (int index = 0; index < count; ++index) {
    ranges[index].next.store(first, std::memory_order_relaxed);
    first += newJob.programs / count + (index < newJob.programs % count ? 1 : 0);
    ranges[index].end = first;
  }
  job = newJob;
  rangeCount = count;
  members.value.store(kOpen, std::memory_order_release);
  ++jobsPosted.value;
  jobsPosted.wake(count - 1);

  runPrograms(0, scratch);
  for (uint32_t inside = members.value &= ~kOpen; inside != 0;)
    inside = members.awaitChange(inside);
  taken.clear(std::memory_order_release);
}

std::vector<pid_t> ThreadPool::workers() const {
  for (int worker = 1; worker <= workerCount; ++worker)
    while (threadIds[worker] == 0)
      std::this_thread::yield();
  return {threadIds.begin() + 1, threadIds.begin() + 1 + workerCount};
}

void ThreadPool::serve(int self) {
  threadIds[self] = gettid();
  pthread_setname_np(pthread_self(), "tilewright");
  AlignedBuffer scratch;
  for (uint32_t seen = 0;;) {
    seen = jobsPosted.awaitChange(seen);
    if (!tryJoin())
      continue;
    if (scratch.reserve(job.scratchBytes)) // Without memory, leave the work to the others.
      runPrograms(self, scratch.data());
    if (--members.value == 0)
      members.wake(1);
  }
}

bool ThreadPool::tryJoin() {
  uint32_t state = kOpen;
  while (!members.value.compare_exchange_weak(state, state + 1))
    if ((state & kOpen) == 0)
      return false;
  return true;
}

void ThreadPool::runPrograms(int self, void *scratch) {
  const CpuJob mine = job;
  const int count = rangeCount;
  for (int step = 0; step < count; ++step) {
    Range &range = ranges[(self + step) % count];
    int64_t first = range.next.load(std::memory_order_relaxed);
    while (first < range.end) {
      const int64_t end = first + std::max<int64_t>(1, (range.end - first) / kClaimDivisor);
      if (!range.next.compare_exchange_weak(first, end, std::memory_order_relaxed))
        continue;
      mine.kernel(mine.operands, first, end, scratch);
      first = end;
    }
  }
}

} // namespace tw::runtime
