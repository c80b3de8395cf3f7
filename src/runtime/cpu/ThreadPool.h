// Runs the programs of a launch on several threads.
//
// Each thread starts on a contiguous range of its own, so that repeated launches find their data
// in the same core's cache, and then helps with the ranges of the others:
//
//   caller    0 1 2 3 4 5 . . 10        The caller never waits for a worker that has not started:
//   worker    . . . . 6 7 8 9 11        it runs that worker's range itself.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tw::runtime {

using CpuKernel = void (*)(const uint64_t *operands, int64_t firstProgram, int64_t endProgram,
                           void *scratch);

struct CpuJob {
  CpuKernel kernel = nullptr;
  const uint64_t *operands = nullptr;
  int64_t programs = 0;
  size_t scratchBytes = 0;
};

class ThreadPool {
public:
  /// `threads` counts the caller. The workers last as long as the process, and so must the pool.
  explicit ThreadPool(int threads);
  ~ThreadPool() = delete;

  /// The pool of this process, with defaultThreadCount() threads. A forked child gets its own.
  static ThreadPool &shared();

  /// Returns when all programs have run. While the workers serve another caller, this one runs its
  /// job alone. `scratch` is the caller's; the workers have their own.
  void run(const CpuJob &job, void *scratch);

  /// Linux's numbers for the workers. It waits for any that is yet to start.
  std::vector<pid_t> workers() const;

private:
  static constexpr size_t kCacheLine = 64;

  /// A word that threads can wait on: they spin briefly, then sleep.
  struct Signal {
    std::atomic<uint32_t> value = 0;
    std::atomic<int> sleepers = 0;
    uint32_t awaitChange(uint32_t seen);
    void wake(int count);
  };

  struct alignas(kCacheLine) Range {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void serve(int self);
  bool tryJoin();
  void runPrograms(int self, void *scratch);

  std::vector<Range> ranges;
  std::vector<std::atomic<pid_t>> threadIds; // each is 0 until its worker has started
  int workerCount = 0;
  alignas(kCacheLine) std::atomic_flag taken;

  // What a worker needs in order to start shares one cache line.
  alignas(kCacheLine) Signal jobsPosted;
  Signal members; // the workers inside the job, plus kOpen while more may join
  CpuJob job;
  int rangeCount = 0;
};

} // namespace tw::runtime
