// Compares our declarations of HIP with AMD's headers.
#include "runtime/hip/HipDriver.h"
#include "Declarations.h"

#define __HIP_PLATFORM_AMD__          // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__ // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

namespace tw::test {

using namespace hip;

TW_SAME(hipError_t, Code);
TW_SAME(hiprtcResult, CompilerCode);
TW_SAME(hipMemcpyKind, CopyKind);
TW_SAME(hipStreamCaptureStatus, CaptureStatus);
TW_SAME(hipStreamCaptureMode, CaptureMode);
TW_SAME(hipDeviceProp_t, Properties);
TW_SAME(hipModule_t, Handle);
TW_SAME(hipFunction_t, Handle);
TW_SAME(hipStream_t, Handle);
TW_SAME(hipEvent_t, Handle);
TW_SAME(hiprtcProgram, Handle);

TEST(HipDriver, HasTheFunctionsOfTheHeaders) {
#define TW_COMPARE(member, symbol) TW_EXPECT_SAME_TYPE(Driver::member, symbol);
#define TW_COMPARE_COMPILER(member, symbol) TW_EXPECT_SAME_TYPE(Compiler::member, symbol);
  TW_HIP_FUNCTIONS(TW_COMPARE)
  TW_HIPRTC_FUNCTIONS(TW_COMPARE_COMPILER)
}

TEST(HipDriver, HasTheConstantsOfTheHeaders) {
  const auto same = [](auto ours, int theirs) { EXPECT_EQ(static_cast<int>(ours), theirs); };
  same(Code::Success, hipSuccess);
  same(Code::NoDevice, hipErrorNoDevice);
  same(CompilerCode::Success, HIPRTC_SUCCESS);
  same(CopyKind::HostToDevice, hipMemcpyHostToDevice);
  same(CopyKind::DeviceToHost, hipMemcpyDeviceToHost);
  same(CopyKind::DeviceToDevice, hipMemcpyDeviceToDevice);
  same(CaptureStatus::None, hipStreamCaptureStatusNone);
  same(CaptureMode::Relaxed, hipStreamCaptureModeRelaxed);
  same(kHostMallocMapped, hipHostMallocMapped);
  same(kHostMallocCoherent, hipHostMallocCoherent);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(hipStreamPerThread), 2); // as queueOf() takes it
}

TEST(HipDriver, HasThePropertiesOfTheHeader) {
#define TW_COMPARE_FIELD(name)                                                                     \
  EXPECT_EQ(offsetof(Properties, name), offsetof(hipDeviceProp_t, name)) << #name;                 \
  EXPECT_EQ(sizeof(Properties::name), sizeof(hipDeviceProp_t::name)) << #name
  TW_COMPARE_FIELD(name);
  TW_COMPARE_FIELD(sharedMemPerBlock);
  TW_COMPARE_FIELD(multiProcessorCount);
  TW_COMPARE_FIELD(gcnArchName);
}

} // namespace tw::test
