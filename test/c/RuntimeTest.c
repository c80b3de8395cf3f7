/* Uses the installed runtime as a C program would: runtime_test PRODUCT.twm LOOKUP.twm DEVICE
   [SAXPY.twm] */
#include <tilewright/runtime.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(int holds, const char *text, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d: %s is false; the last error is: %s\n", line, text, tw_last_error());
  exit(1);
}

static DLTensor matrix(float *data, int64_t *shape, int64_t *strides) {
  return (DLTensor){.data = data,
                    .device = {kDLCPU, 0},
                    .ndim = 2,
                    .dtype = {kDLFloat, 32, 1},
                    .shape = shape,
                    .strides = strides};
}

static TwFunction *load(const char *path, const char *device) {
  TwModule *module = NULL;
  TwFunction *function = NULL;
  CHECK(tw_module_load_file("missing.twm", &module) == TW_ERROR_INPUT);
  CHECK(strstr(tw_last_error(), "missing.twm") != NULL);
  CHECK(tw_module_load_bytes("....TWM1", 8, &module) == TW_ERROR_INPUT);
  CHECK(tw_module_load_file(NULL, &module) == TW_ERROR_INPUT);

  CHECK(tw_module_load_file(path, &module) == TW_OK);
  CHECK(tw_module_function_count(module) == 1);
  CHECK(strcmp(tw_module_function_name(module, 0), "product") == 0);
  CHECK(tw_module_function_name(module, 1) == NULL);
  CHECK(tw_function_load(module, "other", device, &function) == TW_ERROR_INPUT);
  CHECK(tw_function_load(module, "product", "cuda:999", &function) == TW_ERROR_DEVICE);
  CHECK(tw_function_load(module, NULL, device, &function) == TW_OK);
  tw_module_free(module);
  return function;
}

static void lookUp(const char *path, const char *device) {
  TwModule *module = NULL;
  TwFunction *lookup = NULL;
  CHECK(tw_module_load_file(path, &module) == TW_OK);
  CHECK(tw_function_load(module, NULL, device, &lookup) == TW_OK);

  float table[] = {10, 20, 30};
  int64_t at = 3;
  float found = 0;
  DLTensor arguments[] = {matrix(table, (int64_t[]){1, 3}, NULL),
                          {.data = &at, .device = {kDLCPU, 0}, .dtype = {kDLInt, 64, 1}}};
  DLTensor result = matrix(&found, (int64_t[]){1, 1}, NULL);
  CHECK(tw_function_call(lookup, arguments, 2, &result, 1, NULL) == TW_ERROR_INDEX);
  CHECK(strstr(tw_last_error(), "out of range") != NULL);
  at = 2;
  CHECK(tw_function_call(lookup, arguments, 2, &result, 1, NULL) == TW_OK && found == 30);
  tw_function_free(lookup);
  tw_module_free(module);
}

static void launchHandwritten(const char *path, const char *device) {
  TwModule *module = NULL;
  TwFunction *saxpy = NULL;
  CHECK(tw_module_load_file(path, &module) == TW_OK);
  CHECK(tw_function_load(module, NULL, device, &saxpy) == TW_OK);

  double alpha = 2;
  float x[] = {1, 2};
  float y[] = {10, 20};
  DLTensor arguments[] = {{.data = &alpha, .device = {kDLCPU, 0}, .dtype = {kDLFloat, 64, 1}},
                          matrix(x, (int64_t[]){2}, NULL),
                          matrix(y, (int64_t[]){2}, NULL)};
  arguments[1].ndim = arguments[2].ndim = 1;
  CHECK(tw_function_call(saxpy, arguments, 3, &arguments[2], 1, NULL) == TW_OK);
  CHECK(y[0] == 12 && y[1] == 24);
  tw_function_free(saxpy);
  tw_module_free(module);
}

static void findCounter(void *name, const char *listed, const char *description) {
  if (*(const char **)name != NULL && strcmp(*(const char **)name, listed) == 0 && *description)
    *(const char **)name = NULL;
}

/* The arguments are a 2x3 and a 3x2 matrix. */
static void profile(const TwFunction *product, const DLTensor *arguments, int isSimulated) {
  const char *names[] = {"task-clock", "sim.global_store_bytes", "task-clok"};
  TwProfileOptions options = {.counters = names, .counter_count = 3, .seconds = 0.001};
  TwProfile *found = NULL;
  CHECK(tw_function_profile(product, arguments, 2, &options, &found) == TW_ERROR_INPUT);
  CHECK(tw_function_profile(product, arguments, 1, NULL, &found) == TW_ERROR_INPUT);
  options.counter_count = 2;
  CHECK(tw_function_profile(product, arguments, 2, &options, &found) == TW_OK);

  size_t count = 0;
  const TwKernelProfile *kernel = tw_profile_kernels(found, &count);
  CHECK(count == 1 && strcmp(kernel->name, "matmul_0") == 0);
  CHECK(kernel->flops == 2 * 2 * 2 * 3 && kernel->bytes == 4 * (6 + 6 + 4));
  CHECK(strstr(kernel->source, "product.mlir:") != NULL);
  CHECK(isSimulated ? isnan(kernel->seconds) && kernel->registers > 0 : kernel->seconds > 0);
  const TwCounter *counters = tw_profile_counters(found, &count);
  CHECK(count == 2 && counters[isSimulated].unavailable == NULL);
  CHECK(isSimulated ? kernel->counters[1] == 4 * 4 : kernel->counters[0] > 0);
  CHECK(counters[!isSimulated].remedy != NULL && isnan(kernel->counters[!isSimulated]));
  CHECK(strstr(tw_profile_report(found, TW_REPORT_JSON), "\"flops\": 24") != NULL);
  tw_profile_free(found);

  const char *wanted = names[isSimulated];
  CHECK(tw_function_list_counters(product, findCounter, (void *)&wanted) == TW_OK && !wanted);
}

int main(int argc, char **argv) {
  CHECK(argc == 4 || argc == 5);
  if (argc == 5)
    launchHandwritten(argv[4], argv[3]);
  lookUp(argv[2], argv[3]);
  TwFunction *product = load(argv[1], argv[3]);

  size_t count = 0;
  const TwParameter *parameters = tw_function_arguments(product, &count);
  CHECK(count == 2 && parameters[0].ndim == 2 && parameters[0].dtype.bits == 32);
  CHECK(parameters[0].shape[0] == -1 && parameters[0].shape[1] == 3);
  CHECK(tw_function_results(product, &count)->tied_argument == -1 && count == 1);

  float a[] = {1, 2, 3, 4, 5, 6};
  float paddedTransposeOfB[] = {-1, 1, 0, 1, 0, 1, 10};
  DLTensor arguments[] = {matrix(a, (int64_t[]){2, 3}, NULL),
                          matrix(paddedTransposeOfB, (int64_t[]){3, 2}, (int64_t[]){1, 3})};
  arguments[1].byte_offset = sizeof(float);
  int64_t shape[2];
  CHECK(tw_function_result_shape(product, arguments, 2, 0, shape) == TW_OK);
  CHECK(shape[0] == 2 && shape[1] == 2);

  float c[4] = {0};
  DLTensor result = matrix(c, shape, NULL);
  CHECK(tw_function_call(product, arguments, 2, &result, 1, NULL) == TW_OK);
  CHECK(tw_function_synchronize(product, NULL) == TW_OK);
  CHECK(c[0] == 4 && c[1] == 32 && c[2] == 10 && c[3] == 65);
  if (strcmp(argv[3], "cpu") == 0 || strcmp(argv[3], "sim") == 0) /* Others have no counters. */
    profile(product, arguments, strcmp(argv[3], "sim") == 0);

  CHECK(tw_function_call(product, arguments, 1, &result, 1, NULL) == TW_ERROR_INPUT);
  shape[0] = 1;
  CHECK(tw_function_call(product, arguments, 2, &result, 1, NULL) == TW_ERROR_SHAPE);
  result.dtype.code = kDLInt;
  CHECK(tw_function_call(product, arguments, 2, &result, 1, NULL) == TW_ERROR_TYPE);
  result.device.device_type = kDLCUDA;
  CHECK(tw_function_call(product, arguments, 2, &result, 1, NULL) == TW_ERROR_DEVICE);
  tw_function_free(product);
  return 0;
}
