// The part of the HIP runtime that we use, declared here so that building needs no ROCm. Each
// member of Driver has the arguments and the meaning of the function that it is named after:
// `hostMalloc` is hipHostMalloc.
#pragma once

#include "support/Error.h"

#include <array>
#include <cstddef>

namespace tw::hip {

/// hipError_t and hiprtcResult. The runtime may return others.
enum class Code : int { Success = 0, NoDevice = 100 };
enum class CompilerCode : int { Success = 0 };

enum class CopyKind : int { HostToDevice = 1, DeviceToHost = 2, DeviceToDevice = 3 };
enum class CaptureStatus : int { None = 0 };
enum class CaptureMode : int { Relaxed = 2 };

/// The flags of hostMalloc that let kernels use the memory, and the host see their writes at once.
inline constexpr unsigned kHostMallocMapped = 0x2;
inline constexpr unsigned kHostMallocCoherent = 0x40000000;

/// hipDeviceProp_t as it was in ROCm 5. Later releases have a larger one, under another symbol, and
/// keep this for the symbol hipGetDeviceProperties.
struct Properties {
  std::array<char, 256> name;
  size_t totalGlobalMem;
  size_t sharedMemPerBlock;
  std::array<std::byte, 64> beforeCount;
  int multiProcessorCount;
  std::array<std::byte, 56> beforeArchName;
  std::array<char, 256> gcnArchName; // "gfx90a:sramecc+:xnack-"
  std::array<std::byte, 140> rest;
};

/// Modules, functions, streams, events and programs.
using Handle = void *;

struct Driver {
  Code (*init)(unsigned flags);
  Code (*runtimeGetVersion)(int *version);
  const char *(*getErrorString)(Code code);
  Code (*getLastError)();

  Code (*getDeviceCount)(int *count);
  Code (*getDeviceProperties)(Properties *properties, int device);
  Code (*getDevice)(int *device);
  Code (*setDevice)(int device);

  Code (*moduleLoadData)(Handle *module, const void *image);
  Code (*moduleUnload)(Handle module);
  Code (*moduleGetFunction)(Handle *function, Handle module, const char *name);
  Code (*moduleLaunchKernel)(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                             unsigned blockX, unsigned blockY, unsigned blockZ,
                             unsigned sharedBytes, Handle stream, void **parameters, void **extra);

  Code (*malloc)(void **pointer, size_t bytes);
  Code (*free)(void *pointer);
  Code (*hostMalloc)(void **pointer, size_t bytes, unsigned flags);
  Code (*hostGetDevicePointer)(void **pointer, void *host, unsigned flags);
  Code (*hostFree)(void *pointer);
  Code (*memcpyAsync)(void *to, const void *from, size_t bytes, CopyKind kind, Handle stream);
  Code (*deviceSynchronize)();
  Code (*streamSynchronize)(Handle stream);
  Code (*streamIsCapturing)(Handle stream, CaptureStatus *status);
  Code (*threadExchangeStreamCaptureMode)(CaptureMode *mode);

  Code (*eventCreate)(Handle *event);
  Code (*eventDestroy)(Handle event);
  Code (*eventRecord)(Handle event, Handle stream);
  Code (*eventElapsedTime)(float *milliseconds, Handle start, Handle end);
};

/// Each member, with its symbol in libamdhip64.
#define TW_HIP_FUNCTIONS(X)                                                                        \
  X(init, hipInit)                                                                                 \
  X(runtimeGetVersion, hipRuntimeGetVersion)                                                       \
  X(getErrorString, hipGetErrorString)                                                             \
  X(getLastError, hipGetLastError)                                                                 \
  X(getDeviceCount, hipGetDeviceCount)                                                             \
  X(getDeviceProperties, hipGetDeviceProperties)                                                   \
  X(getDevice, hipGetDevice)                                                                       \
  X(setDevice, hipSetDevice)                                                                       \
  X(moduleLoadData, hipModuleLoadData)                                                             \
  X(moduleUnload, hipModuleUnload)                                                                 \
  X(moduleGetFunction, hipModuleGetFunction)                                                       \
  X(moduleLaunchKernel, hipModuleLaunchKernel)                                                     \
  X(malloc, hipMalloc)                                                                             \
  X(free, hipFree)                                                                                 \
  X(hostMalloc, hipHostMalloc)                                                                     \
  X(hostGetDevicePointer, hipHostGetDevicePointer)                                                 \
  X(hostFree, hipHostFree)                                                                         \
  X(memcpyAsync, hipMemcpyAsync)                                                                   \
  X(deviceSynchronize, hipDeviceSynchronize)                                                       \
  X(streamSynchronize, hipStreamSynchronize)                                                       \
  X(streamIsCapturing, hipStreamIsCapturing)                                                       \
  X(threadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode)                           \
  X(eventCreate, hipEventCreate)                                                                   \
  X(eventDestroy, hipEventDestroy)                                                                 \
  X(eventRecord, hipEventRecord)                                                                   \
  X(eventElapsedTime, hipEventElapsedTime)

/// HIPRTC, for the runtime's own kernels.
struct Compiler {
  CompilerCode (*createProgram)(Handle *program, const char *source, const char *name,
                                int headerCount, const char **headers, const char **headerNames);
  CompilerCode (*destroyProgram)(Handle *program);
  CompilerCode (*compileProgram)(Handle program, int optionCount, const char **options);
  CompilerCode (*getProgramLogSize)(Handle program, size_t *bytes);
  CompilerCode (*getProgramLog)(Handle program, char *log);
  CompilerCode (*getCodeSize)(Handle program, size_t *bytes);
  CompilerCode (*getCode)(Handle program, char *code);
};

#define TW_HIPRTC_FUNCTIONS(X)                                                                     \
  X(createProgram, hiprtcCreateProgram)                                                            \
  X(destroyProgram, hiprtcDestroyProgram)                                                          \
  X(compileProgram, hiprtcCompileProgram)                                                          \
  X(getProgramLogSize, hiprtcGetProgramLogSize)                                                    \
  X(getProgramLog, hiprtcGetProgramLog)                                                            \
  X(getCodeSize, hiprtcGetCodeSize)                                                                \
  X(getCode, hiprtcGetCode)

/// The initialized table of the installed runtime.
Result<const Driver *> installedDriver();
/// The hsaco of the C that runtime::Gpu::compile takes, from the HIPRTC that goes with that
/// runtime.
Result<std::string> compileSource(std::string_view source, std::string_view architecture);

std::string describe(const Driver &driver, Code code);

} // namespace tw::hip
