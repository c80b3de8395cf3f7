// The part of OpenCL that the runtime uses, declared here so that building needs no OpenCL headers.
// Each function has the arguments and the meaning of the one that it is named after: `finish` is
// clFinish.
#pragma once

#include "support/Error.h"

#include <cstddef>
#include <cstdint>

namespace tw::opencl {

/// A cl_int, which is 0 for success.
using Code = int32_t;
/// Platforms, devices, contexts, queues, programs, kernels and events.
using Handle = void *;

/// Each constant, with its name in the headers.
#define TW_OPENCL_CONSTANTS(X)                                                                     \
  X(kDeviceTypeCpu, CL_DEVICE_TYPE_CPU, 1 << 1)                                                    \
  X(kDeviceTypeGpu, CL_DEVICE_TYPE_GPU, 1 << 2)                                                    \
  X(kDeviceComputeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                      \
  X(kDeviceGroupSize, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                       \
  X(kDeviceSingleConfig, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                       \
  X(kDeviceLocalBytes, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                           \
  X(kDeviceName, CL_DEVICE_NAME, 0x102B)                                                           \
  X(kDriverVersion, CL_DRIVER_VERSION, 0x102D)                                                     \
  X(kDeviceExtensions, CL_DEVICE_EXTENSIONS, 0x1030)                                               \
  X(kDeviceIlVersion, CL_DEVICE_IL_VERSION, 0x105B)                                                \
  X(kDeviceIpVersion, CL_DEVICE_IP_VERSION_INTEL, 0x4250)                                          \
  X(kRoundsDivisionCorrectly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                         \
  X(kQueueProperties, CL_QUEUE_PROPERTIES, 0x1093)                                                 \
  X(kQueueProfiling, CL_QUEUE_PROFILING_ENABLE, 1 << 1)                                            \
  X(kProgramBuildLog, CL_PROGRAM_BUILD_LOG, 0x1183)                                                \
  X(kKernelArgumentCount, CL_KERNEL_NUM_ARGS, 0x1191)                                              \
  X(kKernelArgumentSpace, CL_KERNEL_ARG_ADDRESS_QUALIFIER, 0x1196)                                 \
  X(kArgumentIsGlobal, CL_KERNEL_ARG_ADDRESS_GLOBAL, 0x119B)                                       \
  X(kIndirectDeviceAccess, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, 0x4201)               \
  X(kProfilingEnd, CL_PROFILING_COMMAND_END, 0x1283)

#define TW_DEFINE(ours, theirs, value) inline constexpr uint32_t ours = value;
TW_OPENCL_CONSTANTS(TW_DEFINE)
#undef TW_DEFINE

/// The failures that a user may meet, of which OpenCL has no text.
#define TW_OPENCL_CODES(X)                                                                         \
  X(CL_DEVICE_NOT_AVAILABLE, -2)                                                                   \
  X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                          \
  X(CL_OUT_OF_RESOURCES, -5)                                                                       \
  X(CL_OUT_OF_HOST_MEMORY, -6)                                                                     \
  X(CL_BUILD_PROGRAM_FAILURE, -11)                                                                 \
  X(CL_INVALID_VALUE, -30)                                                                         \
  X(CL_INVALID_BUILD_OPTIONS, -43)                                                                 \
  X(CL_INVALID_KERNEL_NAME, -46)                                                                   \
  X(CL_INVALID_WORK_GROUP_SIZE, -54)                                                               \
  X(CL_INVALID_WORK_ITEM_SIZE, -55)                                                                \
  X(CL_INVALID_BUFFER_SIZE, -61)                                                                   \
  X(CL_INVALID_GLOBAL_WORK_SIZE, -63)

struct Driver {
  Code (*getPlatformIds)(uint32_t capacity, Handle *platforms, uint32_t *count);
  Code (*getDeviceIds)(Handle platform, uint64_t type, uint32_t capacity, Handle *devices,
                       uint32_t *count);
  Code (*getDeviceInfo)(Handle device, uint32_t name, size_t capacity, void *value, size_t *bytes);
  void *(*getExtensionFunction)(Handle platform, const char *name);

  Handle (*createContext)(const intptr_t *properties, uint32_t count, const Handle *devices,
                          void (*notify)(const char *, const void *, size_t, void *), void *user,
                          Code *code);
  Handle (*createQueue)(Handle context, Handle device, const uint64_t *properties, Code *code);
  Code (*finish)(Handle queue);

  Handle (*createProgramWithIl)(Handle context, const void *il, size_t bytes, Code *code);
  Handle (*createProgramWithSource)(Handle context, uint32_t count, const char **texts,
                                    const size_t *lengths, Code *code);
  Code (*buildProgram)(Handle program, uint32_t count, const Handle *devices, const char *options,
                       void (*notify)(Handle, void *), void *user);
  Code (*getProgramBuildInfo)(Handle program, Handle device, uint32_t name, size_t capacity,
                              void *value, size_t *bytes);
  Code (*releaseProgram)(Handle program);

  Handle (*createKernel)(Handle program, const char *name, Code *code);
  Code (*getKernelInfo)(Handle kernel, uint32_t name, size_t capacity, void *value, size_t *bytes);
  Code (*getKernelArgInfo)(Handle kernel, uint32_t index, uint32_t name, size_t capacity,
                           void *value, size_t *bytes);
  Code (*setKernelArg)(Handle kernel, uint32_t index, size_t bytes, const void *value);
  Code (*setKernelExecInfo)(Handle kernel, uint32_t name, size_t bytes, const void *value);
  Code (*enqueueKernel)(Handle queue, Handle kernel, uint32_t rank, const size_t *offset,
                        const size_t *global, const size_t *local, uint32_t waitCount,
                        const Handle *waits, Handle *event);
  Code (*releaseKernel)(Handle kernel);

  Code (*enqueueMarker)(Handle queue, uint32_t waitCount, const Handle *waits, Handle *event);
  Code (*getEventProfilingInfo)(Handle event, uint32_t name, size_t capacity, void *value,
                                size_t *bytes);
  Code (*releaseEvent)(Handle event);
};

/// Each member, with its symbol in the loader, libOpenCL.
#define TW_OPENCL_FUNCTIONS(X)                                                                     \
  X(getPlatformIds, clGetPlatformIDs)                                                              \
  X(getDeviceIds, clGetDeviceIDs)                                                                  \
  X(getDeviceInfo, clGetDeviceInfo)                                                                \
  X(getExtensionFunction, clGetExtensionFunctionAddressForPlatform)                                \
  X(createContext, clCreateContext)                                                                \
  X(createQueue, clCreateCommandQueueWithProperties)                                               \
  X(finish, clFinish)                                                                              \
  X(createProgramWithIl, clCreateProgramWithIL)                                                    \
  X(createProgramWithSource, clCreateProgramWithSource)                                            \
  X(buildProgram, clBuildProgram)                                                                  \
  X(getProgramBuildInfo, clGetProgramBuildInfo)                                                    \
  X(releaseProgram, clReleaseProgram)                                                              \
  X(createKernel, clCreateKernel)                                                                  \
  X(getKernelInfo, clGetKernelInfo)                                                                \
  X(getKernelArgInfo, clGetKernelArgInfo)                                                          \
  X(setKernelArg, clSetKernelArg)                                                                  \
  X(setKernelExecInfo, clSetKernelExecInfo)                                                        \
  X(enqueueKernel, clEnqueueNDRangeKernel)                                                         \
  X(releaseKernel, clReleaseKernel)                                                                \
  X(enqueueMarker, clEnqueueMarkerWithWaitList)                                                    \
  X(getEventProfilingInfo, clGetEventProfilingInfo)                                                \
  X(releaseEvent, clReleaseEvent)

/// Intel's unified shared memory, whose buffers are plain addresses. Each platform has its own.
struct UnifiedMemory {
  void *(*allocateOnDevice)(Handle context, Handle device, const uint64_t *properties, size_t bytes,
                            uint32_t alignment, Code *code);
  void *(*allocateOnHost)(Handle context, const uint64_t *properties, size_t bytes,
                          uint32_t alignment, Code *code);
  Code (*blockingFree)(Handle context, void *pointer);
  Code (*setKernelArgPointer)(Handle kernel, uint32_t index, const void *pointer);
  Code (*enqueueMemcpy)(Handle queue, uint32_t isBlocking, void *to, const void *from, size_t bytes,
                        uint32_t waitCount, const Handle *waits, Handle *event);
};

#define TW_UNIFIED_MEMORY_FUNCTIONS(X)                                                             \
  X(allocateOnDevice, clDeviceMemAllocINTEL)                                                       \
  X(allocateOnHost, clHostMemAllocINTEL)                                                           \
  X(blockingFree, clMemBlockingFreeINTEL)                                                          \
  X(setKernelArgPointer, clSetKernelArgMemPointerINTEL)                                            \
  X(enqueueMemcpy, clEnqueueMemcpyINTEL)

/// The table of the installed loader.
Result<const Driver *> installedDriver();
/// For a platform that has the extension.
Result<UnifiedMemory> unifiedMemoryOf(const Driver &driver, Handle platform);

/// "cannot ACTION: CAUSE", unless it is success.
Status check(Code code, std::string_view action);

/// What a function such as getDeviceInfo answers, given all but its last three arguments. It is
/// empty, or 0, if there is no answer.
template <typename Query, typename... Arguments>
std::string askText(Query query, Arguments... arguments) {
  size_t bytes = 0;
  query(arguments..., 0, nullptr, &bytes);
  std::string text(bytes, 0);
  query(arguments..., bytes, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}
template <typename Number, typename Query, typename... Arguments>
Number askNumber(Query query, Arguments... arguments) {
  Number number = 0;
  query(arguments..., sizeof number, &number, nullptr);
  return number;
}

} // namespace tw::opencl
