// An OpenCL layer under which Intel's CPU runtime passes for a GPU with DPAS. It names the GPU's
// extensions and version, and links builtins.cl into each module that calls one of them.
//
// ../intel_tools.py builds it, with the IP_VERSION of a chip.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <stdio.h>
#include <string.h>

static const char kBuiltins[] = {
#embed "builtins.cl" suffix(, 0)
};

static const cl_icd_dispatch *driver;
static cl_icd_dispatch layer;

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed) {
  if (needed)
    *needed = bytes;
  if (to && room < bytes)
    return CL_INVALID_VALUE;
  if (to)
    memcpy(to, value, bytes);
  return CL_SUCCESS;
}

static cl_int getDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *to,
                            size_t *needed) {
  if (what == CL_DEVICE_IP_VERSION_INTEL)
    return answer(&(cl_uint){IP_VERSION}, sizeof(cl_uint), room, to, needed);
  if (what != CL_DEVICE_EXTENSIONS)
    return driver->clGetDeviceInfo(device, what, room, to, needed);
  char all[8192] = "cl_intel_subgroup_matrix_multiply_accumulate cl_intel_subgroup_2d_block_io "
                   "cl_intel_subgroup_matrix_multiply_accumulate_tf32 ";
  const size_t ours = strlen(all);
  const cl_int code = driver->clGetDeviceInfo(device, what, sizeof all - ours, all + ours, NULL);
  return code ? code : answer(all, strlen(all) + 1, room, to, needed);
}

static void printLog(cl_program program) {
  static char log[1 << 16];
  cl_device_id device;
  driver->clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof device, &device, NULL);
  driver->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
  fputs(log, stderr);
}

static cl_program compiled(cl_program program, const char *options) {
  if (driver->clCompileProgram(program, 0, NULL, options, 0, NULL, NULL, NULL, NULL))
    printLog(program);
  return program;
}

static cl_program createProgramWithIL(cl_context context, const void *code, size_t bytes,
                                      cl_int *error) {
  static cl_program builtins; // of the one context that the device has
  const cl_program program = driver->clCreateProgramWithIL(context, code, bytes, error);
  if (!program || !memmem(code, bytes, "matrix_mad", strlen("matrix_mad")))
    return program;
  if (!builtins)
    builtins = compiled(
        driver->clCreateProgramWithSource(context, 1, &(const char *){kBuiltins}, NULL, NULL),
        "-cl-std=CL3.0");
  const cl_program both[] = {compiled(program, ""), builtins};
  const cl_program linked = driver->clLinkProgram(context, 0, NULL, "", 2, both, NULL, NULL, error);
  if (linked && *error)
    printLog(linked);
  driver->clReleaseProgram(program);
  return linked;
}

/// What was linked is built already.
static cl_int buildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                           const char *options, void (*notify)(cl_program, void *), void *data) {
  cl_build_status status = CL_BUILD_NONE;
  driver->clGetProgramBuildInfo(program, devices[0], CL_PROGRAM_BUILD_STATUS, sizeof status,
                                &status, NULL);
  return status == CL_BUILD_SUCCESS
             ? CL_SUCCESS
             : driver->clBuildProgram(program, count, devices, options, notify, data);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *to, size_t *needed) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return what == CL_LAYER_API_VERSION ? answer(&version, sizeof version, room, to, needed)
                                      : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *ourEntries,
                   const cl_icd_dispatch **ours) {
  driver = below;
  layer.clGetDeviceInfo = getDeviceInfo;
  layer.clCreateProgramWithIL = createProgramWithIL;
  layer.clBuildProgram = buildProgram;
  *ourEntries = sizeof layer / sizeof(void *);
  *ours = &layer;
  return CL_SUCCESS;
}
