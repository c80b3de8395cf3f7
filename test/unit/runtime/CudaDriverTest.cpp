// Compares our declarations of the driver API with NVIDIA's header.
#include "runtime/cuda/CudaDriver.h"
#include "Declarations.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

namespace tw::test {

using namespace cuda;

TW_SAME(CUresult, Code);
TW_SAME(CUdevice_attribute, DeviceAttribute);
TW_SAME(CUfunction_attribute, FunctionAttribute);
TW_SAME(CUjit_option, JitOption);
TW_SAME(CUtensorMap, EncodedTensorMap);
TW_SAME(CUtensorMapDataType, TensorType);
TW_SAME(CUtensorMapInterleave, TensorInterleave);
TW_SAME(CUtensorMapSwizzle, TensorSwizzle);
TW_SAME(CUtensorMapL2promotion, TensorPromotion);
TW_SAME(CUtensorMapFloatOOBfill, TensorFill);
TW_SAME(CUcontext, Context);
TW_SAME(CUmodule, ModuleHandle);
TW_SAME(CUfunction, FunctionHandle);
TW_SAME(CUstream, Stream);
TW_SAME(CUgraph, Graph);
TW_SAME(CUgraphNode, GraphNode);
TW_SAME(CUgraphExec, GraphExec);
TW_SAME(CUstreamCaptureStatus, CaptureStatus);
TW_SAME(CUstreamCaptureMode, CaptureMode);
TW_SAME(CUDA_KERNEL_NODE_PARAMS, KernelNode);
static_assert(offsetof(KernelNode, grid) == offsetof(CUDA_KERNEL_NODE_PARAMS, gridDimX));
static_assert(offsetof(KernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
static_assert(offsetof(KernelNode, sharedBytes) ==
              offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
static_assert(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
TW_SAME(CUevent, Event);
static_assert(
    std::is_same_v<decltype(Driver::eventElapsedTime), Ours<decltype(&cuEventElapsedTime)>::type>);

// The header renames a function that has a newer version, so expanding a name must not change it.
#define TW_EXPANDED(symbol) #symbol
#define TW_COMPARE(member, symbol)                                                                 \
  TW_EXPECT_SAME_TYPE(Driver::member, symbol);                                                     \
  EXPECT_STREQ(#symbol, TW_EXPANDED(symbol));

TEST(CudaDriver, HasTheFunctionsOfTheHeader){TW_CUDA_FUNCTIONS(TW_COMPARE)
                                                 TW_OPTIONAL_CUDA_FUNCTIONS(TW_COMPARE)}

TEST(CudaDriver, HasTheConstantsOfTheHeader) {
  const auto same = [](auto ours, int theirs) { EXPECT_EQ(static_cast<int>(ours), theirs); };
  same(Code::Success, CUDA_SUCCESS);
  same(Code::InvalidValue, CUDA_ERROR_INVALID_VALUE);
  same(Code::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  same(Code::NoDevice, CUDA_ERROR_NO_DEVICE);
  same(Code::InvalidDevice, CUDA_ERROR_INVALID_DEVICE);
  same(Code::InvalidImage, CUDA_ERROR_INVALID_IMAGE);
  same(Code::InvalidContext, CUDA_ERROR_INVALID_CONTEXT);
  same(Code::NoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU);
  same(Code::InvalidPtx, CUDA_ERROR_INVALID_PTX);
  same(Code::UnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  same(Code::NotFound, CUDA_ERROR_NOT_FOUND);
  same(Code::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS);
  same(Code::LaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  same(Code::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED);
  same(DeviceAttribute::ComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  same(DeviceAttribute::ComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  same(FunctionAttribute::MaxDynamicSharedSizeBytes,
       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  same(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
  same(DeviceAttribute::MultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  same(TensorType::U8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
  same(TensorType::U16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  same(TensorType::U32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
  same(TensorType::U64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
  same(TensorInterleave::None, CU_TENSOR_MAP_INTERLEAVE_NONE);
  same(TensorSwizzle::None, CU_TENSOR_MAP_SWIZZLE_NONE);
  same(TensorSwizzle::Bytes32, CU_TENSOR_MAP_SWIZZLE_32B);
  same(TensorSwizzle::Bytes64, CU_TENSOR_MAP_SWIZZLE_64B);
  same(TensorSwizzle::Bytes128, CU_TENSOR_MAP_SWIZZLE_128B);
  same(TensorPromotion::Bytes128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  same(TensorFill::Zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  same(CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL);
  same(CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  same(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE);
  same(CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  same(JitOption::ErrorLogBuffer, CU_JIT_ERROR_LOG_BUFFER);
  same(JitOption::ErrorLogBufferSizeBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}

} // namespace tw::test

#else

TEST(CudaDriver, HasTheFunctionsOfTheHeader) { GTEST_SKIP() << "cuda.h was not found"; }

#endif
