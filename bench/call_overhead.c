/* Times a call through the C API: call_overhead MODULE.twm
 * The arrays are zeros, and each symbolic size is 1. Give it a module that does next to nothing. */
#include <tilewright/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { Rounds = 101, CallsPerRound = 10000, Alignment = 64 };

static void check(TwStatus status) {
  if (status == TW_OK)
    return;
  fprintf(stderr, "%s\n", tw_last_error());
  exit(1);
}

static DLTensor *zerosFor(const TwParameter *parameters, size_t count) {
  DLTensor *tensors = calloc(count, sizeof *tensors);
  for (size_t index = 0; index < count; ++index) {
    const TwParameter *parameter = &parameters[index];
    int64_t *shape = calloc(parameter->ndim, sizeof *shape);
    size_t bytes = parameter->dtype.bits / 8;
    for (int dim = 0; dim < parameter->ndim; ++dim) {
      shape[dim] = parameter->shape[dim] < 0 ? 1 : parameter->shape[dim];
      bytes *= shape[dim];
    }
    void *data = memset(aligned_alloc(Alignment, (bytes / Alignment + 1) * Alignment), 0, bytes);
    tensors[index] = (DLTensor){data, {kDLCPU, 0}, parameter->ndim, parameter->dtype, shape};
  }
  return tensors;
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODULE.twm\n", argv[0]);
    return 2;
  }
  TwModule *module;
  TwFunction *function;
  check(tw_module_load_file(argv[1], &module));
  check(tw_function_load(module, NULL, "cpu", &function));
  size_t argumentCount;
  size_t resultCount;
  const TwParameter *parameters = tw_function_arguments(function, &argumentCount);
  const DLTensor *arguments = zerosFor(parameters, argumentCount);
  parameters = tw_function_results(function, &resultCount);
  const DLTensor *results = zerosFor(parameters, resultCount);

  double times[Rounds];
  for (int round = 0; round < Rounds; ++round) {
    const double start = nanoseconds();
    for (int call = 0; call < CallsPerRound; ++call)
      check(tw_function_call(function, arguments, argumentCount, results, resultCount, NULL));
    times[round] = (nanoseconds() - start) / CallsPerRound;
  }
  qsort(times, Rounds, sizeof *times, ascending);
  printf("%.0f ns a call (the median of %d rounds)\n", times[Rounds / 2], Rounds);
  return 0;
}
