/* Loads compiled Tilewright modules and calls their functions. It needs no compiler.
 *
 *   TwModule *module;
 *   TwFunction *dense;
 *   if (tw_module_load_file("dense.twm", &module) ||
 *       tw_function_load(module, "dense", "cpu", &dense) ||
 *       tw_function_call(dense, arguments, 3, &result, 1, NULL))
 *     fprintf(stderr, "%s\n", tw_last_error());
 *
 * Any number of threads may use a module or a function at once. A module holds native code: trust
 * it as you would a shared library. */
#ifndef TILEWRIGHT_RUNTIME_H
#define TILEWRIGHT_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TwStatus {
  TW_OK = 0,
  TW_ERROR_INPUT,       /* a bad file, name, count or pointer */
  TW_ERROR_SHAPE,       /* an array has the wrong rank or size */
  TW_ERROR_TYPE,        /* an array has the wrong element type */
  TW_ERROR_UNSUPPORTED, /* such as a module of a later format */
  TW_ERROR_DEVICE,      /* no such device, no code for it, no memory, or a driver's error */
  TW_ERROR_SIMULATION,  /* the simulator found a fault in a kernel */
  TW_ERROR_INTERNAL,
  TW_ERROR_INDEX /* an index in an array is out of range */
} TwStatus;

/* The message of this thread's last failure. It lasts until the next one. */
const char *tw_last_error(void);

typedef struct TwModule TwModule;

TwStatus tw_module_load_file(const char *path, TwModule **module);
/* The bytes are copied. */
TwStatus tw_module_load_bytes(const void *bytes, size_t size, TwModule **module);
void tw_module_free(TwModule *module);

size_t tw_module_function_count(const TwModule *module);
/* NULL if there is no such function. The name lasts as long as the module. */
const char *tw_module_function_name(const TwModule *module, size_t index);

/* A function that is loaded on a device. It may outlive its module. */
typedef struct TwFunction TwFunction;

/* A NULL name stands for the only function, or else for "main". The device is "cpu", "cuda",
 * "hip", "opencl", one of these GPUs by its number as in "hip:1", or "sim". NULL stands for "cpu"
 * if the module has code for it, and else for the first kind of GPU that both it and the machine
 * have. */
TwStatus tw_function_load(const TwModule *module, const char *name, const char *device,
                          TwFunction **function);
void tw_function_free(TwFunction *function);

/* What the pointers point to lasts as long as the function. */
typedef struct TwParameter {
  const char *name;
  DLDataType dtype;
  int32_t ndim;
  const int64_t *shape;  /* -1 for a size that is known only at a call */
  int32_t is_scalar;     /* pass one f64 with no shape, in host memory whatever the device */
  int32_t tied_argument; /* for a result, the argument whose new contents it is; else -1 */
} TwParameter;

const TwParameter *tw_function_arguments(const TwFunction *function, size_t *count);
const TwParameter *tw_function_results(const TwFunction *function, size_t *count);

/* Writes the `ndim` sizes that result `index` has for these arguments to `shape`. */
TwStatus tw_function_result_shape(const TwFunction *function, const DLTensor *arguments,
                                  size_t argument_count, size_t index, int64_t *shape);

/* Computes `results` from `arguments`. Arrays may have any strides, and NULL stands for row-major.
 * Results may overlap arguments: it is as if all arguments were read first.
 *
 * The arrays are either all on the host or all on the function's GPU. In the latter case the work
 * is only queued on `stream`, a CUstream or hipStream_t; in the former it is done when the call
 * returns.
 *
 * Queued work that finds an index out of range fails the stream's next tw_function_synchronize, or
 * a later call on that stream, which is then not run. */
TwStatus tw_function_call(const TwFunction *function, const DLTensor *arguments,
                          size_t argument_count, const DLTensor *results, size_t result_count,
                          void *stream);

/* Gives GPU memory that is aligned to 64 bytes, or NULL. The memory must stay valid until the work
 * of the call that asked for it has run. */
typedef void *(*TwAllocate)(void *context, size_t bytes);

/* The same, but the GPU's workspace comes from `allocate` and not from the runtime's own pool. */
TwStatus tw_function_call_with_allocator(const TwFunction *function, const DLTensor *arguments,
                                         size_t argument_count, const DLTensor *results,
                                         size_t result_count, void *stream, TwAllocate allocate,
                                         void *context);

/* Waits for the work on `stream` of the function's device, and reports its faults. */
TwStatus tw_function_synchronize(const TwFunction *function, void *stream);

/* Profiling. It costs ordinary calls nothing: a profile makes calls of its own. */

/* All zeros are the defaults. */
typedef struct TwProfileOptions {
  const char *const *counters; /* such as "cycles" or "dram__bytes_read.sum" */
  size_t counter_count;
  double seconds; /* about how long the timed calls take in all */
  void *stream;   /* for arguments on a GPU: the stream whose work produces them */
} TwProfileOptions;

typedef struct TwProfile TwProfile;

/* Calls the function many times, with results of its own, and writes none of the arguments. A
 * counter that does not exist is an error; one that cannot be read here is not. */
TwStatus tw_function_profile(const TwFunction *function, const DLTensor *arguments,
                             size_t argument_count, const TwProfileOptions *options,
                             TwProfile **profile);
void tw_profile_free(TwProfile *profile);

/* A figure that is not known is NaN. What the pointers point to lasts as long as the profile. */
typedef struct TwKernelProfile {
  const char *name;
  const char *source; /* as "model.py:3-5" */
  double seconds;     /* the median */
  double lower_quartile;
  double upper_quartile;
  double flops;
  double bytes;
  double roofline_share; /* 1 if it is as fast as the machine's limits allow */
  const char *bound;     /* "compute" or "memory"; NULL without a roofline */
  double registers;      /* these three are for a GPU */
  double shared_bytes;
  double occupancy;
  const double *counters; /* one for each of tw_profile_counters */
} TwKernelProfile;

typedef struct TwCounter {
  const char *name;
  const char *unavailable; /* the reason, or NULL if it was read */
  const char *remedy;
} TwCounter;

const TwKernelProfile *tw_profile_kernels(const TwProfile *profile, size_t *count);
const TwCounter *tw_profile_counters(const TwProfile *profile, size_t *count);

typedef enum TwReportFormat {
  TW_REPORT_TABLE,
  TW_REPORT_JSON,
  TW_REPORT_ROOFLINE, /* SVG */
  TW_REPORT_TRACE     /* for Perfetto */
} TwReportFormat;

/* The text lasts as long as the profile. */
const char *tw_profile_report(const TwProfile *profile, TwReportFormat format);

/* Calls `visit` for each counter that the function's device offers. */
typedef void (*TwCounterVisitor)(void *context, const char *name, const char *description);
TwStatus tw_function_list_counters(const TwFunction *function, TwCounterVisitor visit,
                                   void *context);

#ifdef __cplusplus
}
#endif

#endif
