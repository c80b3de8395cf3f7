// The part of the CUDA driver API that the runtime uses, declared here so that building needs no
// CUDA headers. Each member of Driver has the arguments and the meaning of the function that it is
// named after: `memAlloc` is cuMemAlloc. One table is filled from libcuda, another by the
// simulator, and the CUDA device runs the same code on either.
#pragma once

#include "support/Error.h"
#include "target/Target.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tw::cuda {

/// CUresult. The driver may return others.
enum class Code : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchFailed = 719,
};

enum class DeviceAttribute : int {
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76
};
enum class FunctionAttribute : int { MaxDynamicSharedSizeBytes = 8 };
enum class JitOption : int { ErrorLogBuffer = 5, ErrorLogBufferSizeBytes = 6 };

enum class TensorType : int { U8 = 0, U16 = 1, U32 = 2, U64 = 4 };
enum class TensorInterleave : int { None = 0 };
enum class TensorSwizzle : int { None = 0, Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
enum class TensorPromotion : int { Bytes128 = 2 };
enum class TensorFill : int { Zeros = 0 };
struct alignas(64) EncodedTensorMap {
  std::array<std::byte, 128> opaque;
};

/// A kernel must opt in, with MaxDynamicSharedSizeBytes, to more shared memory than this.
inline constexpr int kDefaultSharedBytes = 48 * 1024;

/// The flag of memHostAlloc that lets kernels use the memory.
inline constexpr unsigned kHostAllocDeviceMap = 2;

using DevicePointer = unsigned long long;
using Context = struct OpaqueContext *;
using ModuleHandle = struct OpaqueModule *;
using FunctionHandle = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;
using Event = struct OpaqueEvent *;
using Graph = struct OpaqueGraph *;
using GraphNode = struct OpaqueGraphNode *;
using GraphExec = struct OpaqueGraphExec *;

enum class CaptureStatus : int { None = 0, Active = 1 };
enum class CaptureMode : int { Global = 0, Relaxed = 2 };

/// CUDA_KERNEL_NODE_PARAMS_v2: the arguments of launchKernel, and two that stand in for `function`.
struct KernelNode {
  FunctionHandle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  void **parameters;
  void **extra = nullptr;
  void *kernel = nullptr;
  Context context = nullptr;
};

struct Driver {
  Code (*init)(unsigned flags);
  Code (*driverGetVersion)(int *version);
  Code (*getErrorString)(Code code, const char **text);

  Code (*deviceGetCount)(int *count);
  Code (*deviceGet)(int *device, int ordinal);
  Code (*deviceGetName)(char *name, int capacity, int device);
  Code (*deviceGetAttribute)(int *value, DeviceAttribute attribute, int device);

  Code (*devicePrimaryCtxRetain)(Context *context, int device);
  Code (*ctxPushCurrent)(Context context);
  Code (*ctxPopCurrent)(Context *context);

  /// `image` is a cubin, or PTX that ends in a zero byte.
  Code (*moduleLoadDataEx)(ModuleHandle *module, const void *image, unsigned optionCount,
                           JitOption *options, void **optionValues);
  Code (*moduleUnload)(ModuleHandle module);
  Code (*moduleGetFunction)(FunctionHandle *function, ModuleHandle module, const char *name);
  Code (*funcSetAttribute)(FunctionHandle function, FunctionAttribute attribute, int value);
  Code (*launchKernel)(FunctionHandle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                       unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                       Stream stream, void **parameters, void **extra);
  /// Null in a driver that is too old for any chip that has a use for it.
  Code (*tensorMapEncodeTiled)(EncodedTensorMap *map, TensorType type, uint32_t rank, void *address,
                               const uint64_t *sizes, const uint64_t *strides, const uint32_t *box,
                               const uint32_t *steps, TensorInterleave interleave,
                               TensorSwizzle swizzle, TensorPromotion promotion, TensorFill fill);

  Code (*memAlloc)(DevicePointer *pointer, size_t bytes);
  Code (*memFree)(DevicePointer pointer);
  Code (*memHostAlloc)(void **pointer, size_t bytes, unsigned flags);
  Code (*memHostGetDevicePointer)(DevicePointer *pointer, void *host, unsigned flags);
  Code (*memFreeHost)(void *pointer);
  Code (*memcpyHtoDAsync)(DevicePointer to, const void *from, size_t bytes, Stream stream);
  Code (*memcpyDtoHAsync)(void *to, DevicePointer from, size_t bytes, Stream stream);
  Code (*memcpyDtoDAsync)(DevicePointer to, DevicePointer from, size_t bytes, Stream stream);
  Code (*streamSynchronize)(Stream stream);
  Code (*streamIsCapturing)(Stream stream, CaptureStatus *status);
  Code (*threadExchangeStreamCaptureMode)(CaptureMode *mode);

  Code (*graphCreate)(Graph *graph, unsigned flags);
  Code (*graphDestroy)(Graph graph);
  Code (*graphLaunch)(GraphExec exec, Stream stream);
  Code (*graphExecDestroy)(GraphExec exec);
  /// These three are null in a driver from before CUDA 12.0.
  Code (*graphAddKernelNode)(GraphNode *node, Graph graph, const GraphNode *dependencies,
                             size_t dependencyCount, const KernelNode *launch);
  Code (*graphInstantiateWithFlags)(GraphExec *exec, Graph graph, unsigned long long flags);
  Code (*graphExecKernelNodeSetParams)(GraphExec exec, GraphNode node, const KernelNode *launch);

  Code (*eventCreate)(Event *event, unsigned flags);
  Code (*eventDestroy)(Event event);
  Code (*eventRecord)(Event event, Stream stream);
  Code (*eventElapsedTime)(float *milliseconds, Event start, Event end);
};

/// Each member, with its symbol in libcuda.
#define TW_CUDA_FUNCTIONS(X)                                                                       \
  X(init, cuInit)                                                                                  \
  X(driverGetVersion, cuDriverGetVersion)                                                          \
  X(getErrorString, cuGetErrorString)                                                              \
  X(deviceGetCount, cuDeviceGetCount)                                                              \
  X(deviceGet, cuDeviceGet)                                                                        \
  X(deviceGetName, cuDeviceGetName)                                                                \
  X(deviceGetAttribute, cuDeviceGetAttribute)                                                      \
  X(devicePrimaryCtxRetain, cuDevicePrimaryCtxRetain)                                              \
  X(ctxPushCurrent, cuCtxPushCurrent_v2)                                                           \
  X(ctxPopCurrent, cuCtxPopCurrent_v2)                                                             \
  X(moduleLoadDataEx, cuModuleLoadDataEx)                                                          \
  X(moduleUnload, cuModuleUnload)                                                                  \
  X(moduleGetFunction, cuModuleGetFunction)                                                        \
  X(funcSetAttribute, cuFuncSetAttribute)                                                          \
  X(launchKernel, cuLaunchKernel)                                                                  \
  X(memAlloc, cuMemAlloc_v2)                                                                       \
  X(memFree, cuMemFree_v2)                                                                         \
  X(memHostAlloc, cuMemHostAlloc)                                                                  \
  X(memHostGetDevicePointer, cuMemHostGetDevicePointer_v2)                                         \
  X(memFreeHost, cuMemFreeHost)                                                                    \
  X(memcpyHtoDAsync, cuMemcpyHtoDAsync_v2)                                                         \
  X(memcpyDtoHAsync, cuMemcpyDtoHAsync_v2)                                                         \
  X(memcpyDtoDAsync, cuMemcpyDtoDAsync_v2)                                                         \
  X(eventCreate, cuEventCreate)                                                                    \
  X(eventDestroy, cuEventDestroy_v2)                                                               \
  X(eventRecord, cuEventRecord)                                                                    \
  X(streamSynchronize, cuStreamSynchronize)                                                        \
  X(streamIsCapturing, cuStreamIsCapturing)                                                        \
  X(threadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode)                            \
  X(graphCreate, cuGraphCreate)                                                                    \
  X(graphDestroy, cuGraphDestroy)                                                                  \
  X(graphLaunch, cuGraphLaunch)                                                                    \
  X(graphExecDestroy, cuGraphExecDestroy)

/// These have a later version, which only recent drivers have and we do not need.
#define TW_EARLY_CUDA_FUNCTIONS(X) X(eventElapsedTime, cuEventElapsedTime)

#define TW_OPTIONAL_CUDA_FUNCTIONS(X)                                                              \
  X(tensorMapEncodeTiled, cuTensorMapEncodeTiled)                                                  \
  X(graphAddKernelNode, cuGraphAddKernelNode_v2)                                                   \
  X(graphInstantiateWithFlags, cuGraphInstantiateWithFlags)                                        \
  X(graphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams_v2)

/// The initialized table of the installed driver.
Result<const Driver *> installedDriver();

std::string describe(const Driver &driver, Code code);

/// What the simulator supplies. Its driver has a device for each chip record: ordinal N is
/// nvidiaChips()[N]. It is given PTX only, and is called from many threads at once.
struct Simulator {
  Driver driver;
  /// Like memAlloc, but the address is `offset` bytes past a multiple of 256. The bytes before it
  /// are out of bounds, and memFree takes the address that this gave.
  Code (*memAllocAtOffset)(DevicePointer *pointer, size_t bytes, size_t offset);
  /// Why this thread's last driver call failed, once. A fault is never sticky.
  std::optional<Error> (*takeFault)();
  /// The counters of this thread's launches, summed by name, since it last took them.
  std::map<std::string, int64_t> (*takeCounters)();
};

/// Set by a static initializer in the simulator; null in a program that is linked without it.
inline const Simulator *linkedSimulator = nullptr;

} // namespace tw::cuda
