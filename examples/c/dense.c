/* Runs a module that was compiled from ../dense.mlir, and checks its result.
 *
 *   dense MODULE.twm [DEVICE] */
#include <tilewright/runtime.h>

#include <stdio.h>
#include <stdlib.h>

enum { kRows = 37, kDepth = 256, kColumns = 128 }; /* The module takes any number of rows. */

static float x[kRows * kDepth], w[kDepth * kColumns], bias[kColumns], y[kRows * kColumns];

static void check(TwStatus status) {
  if (status == TW_OK)
    return;
  fprintf(stderr, "%s\n", tw_last_error());
  exit(1);
}

/* With no strides, it is row-major. */
static DLTensor hostArray(float *elements, int rank, int64_t *shape) {
  const DLTensor array = {.data = elements,
                          .device = {kDLCPU, 0},
                          .ndim = rank,
                          .dtype = {kDLFloat, 32, 1},
                          .shape = shape};
  return array;
}

/* Sums of small integers are exact in any order, so every device must give the same bits. */
static void fill(float *elements, int count) {
  for (int i = 0; i < count; ++i)
    elements[i] = (float)(rand() % 9 - 4);
}

static int countWrongResults(void) {
  int wrong = 0;
  for (int i = 0; i < kRows; ++i)
    for (int j = 0; j < kColumns; ++j) {
      float sum = bias[j];
      for (int k = 0; k < kDepth; ++k)
        sum += x[i * kDepth + k] * w[k * kColumns + j];
      wrong += y[i * kColumns + j] != (sum > 0 ? sum : 0);
    }
  return wrong;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    fprintf(stderr, "usage: %s MODULE.twm [DEVICE]\n", argv[0]);
    return 2;
  }
  TwModule *module = NULL;
  TwFunction *dense = NULL;
  check(tw_module_load_file(argv[1], &module));
  check(tw_function_load(module, "dense", argc == 3 ? argv[2] : NULL, &dense));
  tw_module_free(module);

  fill(x, kRows * kDepth);
  fill(w, kDepth * kColumns);
  fill(bias, kColumns);
  int64_t xShape[] = {kRows, kDepth};
  int64_t wShape[] = {kDepth, kColumns};
  int64_t biasShape[] = {kColumns};
  int64_t yShape[] = {kRows, kColumns};
  const DLTensor arguments[] = {hostArray(x, 2, xShape), hostArray(w, 2, wShape),
                                hostArray(bias, 1, biasShape)};
  const DLTensor result = hostArray(y, 2, yShape);
  check(tw_function_call(dense, arguments, 3, &result, 1, NULL));
  tw_function_free(dense);

  const int wrong = countWrongResults();
  printf("%d of %d results are wrong\n", wrong, kRows * kColumns);
  return wrong != 0;
}
