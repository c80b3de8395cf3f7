// What this processor can do at most. machines.py compiles it with -march=native.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
enum { VectorBytes = 64, Chains = 24 };
#elif defined(__AVX__)
enum { VectorBytes = 32, Chains = 12 };
#else
enum { VectorBytes = 16, Chains = 24 };
#endif
typedef float Vector __attribute__((vector_size(VectorBytes)));

enum { Trials = 12 };
static const double kTrialSeconds = 0.01;

typedef struct Worker {
  pthread_t thread;
  pthread_barrier_t *barrier;
  /// Does a little work, and returns how many operations or bytes that was.
  double (*step)(struct Worker *, int trial);
  size_t bytes;
  Vector *source, *destination;
  double rates[Trials];
} Worker;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/// Enough independent chains to fill every FMA unit through its latency.
static double multiplyAndAdd(Worker *worker, int trial) {
  enum { Steps = 20000 };
  Vector factor = worker->source[0], term = worker->source[1], sums[Chains];
  memcpy(sums, worker->destination, sizeof sums);
  for (int step = 0; step < Steps; ++step)
#pragma GCC unroll 24
    for (int chain = 0; chain < Chains; ++chain)
      sums[chain] = sums[chain] * factor + term;
  memcpy(worker->destination, sums, sizeof sums);
  return 2.0 * Steps * Chains * VectorBytes / sizeof(float);
}

/// By turns with the C library and with plain vectors: which is quicker depends on the size.
static double copy(Worker *worker, int trial) {
  size_t count = worker->bytes / VectorBytes, repeats = 1 + (1 << 20) / worker->bytes;
  const Vector *source = worker->source;
  volatile Vector *destination = worker->destination;
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    if (trial % 2)
      memcpy(worker->destination, source, worker->bytes);
    else
#pragma GCC unroll 8
      for (size_t index = 0; index < count; ++index)
        destination[index] = source[index];
    __asm__ volatile("" ::: "memory");
  }
  return 2.0 * (double)(repeats * worker->bytes);
}

static void *work(void *argument) {
  Worker *worker = argument;
  worker->source = aligned_alloc(VectorBytes, 2 * worker->bytes);
  worker->destination = worker->source + worker->bytes / VectorBytes;
  memset(worker->source, 0x3c, 2 * worker->bytes); // ordinary floats, near 0.01
  for (int trial = 0; trial < Trials; ++trial) {
    pthread_barrier_wait(worker->barrier);
    double done = 0, start = now(), elapsed;
    do
      done += worker->step(worker, trial);
    while ((elapsed = now() - start) < kTrialSeconds);
    worker->rates[trial] = done / elapsed;
  }
  free(worker->source);
  return NULL;
}

/// The best rate of all threads together.
static double bestRate(int threads, double (*step)(Worker *, int), size_t bytes) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, threads);
  Worker workers[threads];
  for (int index = 0; index < threads; ++index) {
    workers[index] = (Worker){.barrier = &barrier, .step = step, .bytes = bytes};
    pthread_create(&workers[index].thread, NULL, work, &workers[index]);
  }
  for (int index = 0; index < threads; ++index)
    pthread_join(workers[index].thread, NULL);
  pthread_barrier_destroy(&barrier);

  double best = 0;
  for (int trial = 0; trial < Trials; ++trial) {
    double rate = 0;
    for (int index = 0; index < threads; ++index)
      rate += workers[index].rates[trial];
    best = rate > best ? rate : best;
  }
  return best;
}

/// In f32 operations per second.
double fmaPeak(int threads) { return bestRate(threads, multiplyAndAdd, Chains * VectorBytes); }

/// In bytes read and written per second, when source and destination together take `footprint`.
double copyBandwidth(int threads, size_t footprint) {
  return bestRate(threads, copy, (footprint / 2 / threads / VectorBytes + 1) * VectorBytes);
}
