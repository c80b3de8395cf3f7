// Compares our declarations of OpenCL with Khronos's headers.
#include "runtime/opencl/OpenClDriver.h"
#include "Declarations.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

namespace tw::test {

using namespace opencl;

TW_SAME(cl_platform_id, Handle);
TW_SAME(cl_device_id, Handle);
TW_SAME(cl_context, Handle);
TW_SAME(cl_command_queue, Handle);
TW_SAME(cl_program, Handle);
TW_SAME(cl_kernel, Handle);
TW_SAME(cl_event, Handle);

TEST(OpenClDriver, HasTheFunctionsOfTheHeaders) {
#define TW_COMPARE(member, symbol) TW_EXPECT_SAME_TYPE(Driver::member, symbol);
#define TW_COMPARE_EXTENSION(member, symbol) TW_EXPECT_SAME_TYPE(UnifiedMemory::member, symbol);
  TW_OPENCL_FUNCTIONS(TW_COMPARE)
  TW_UNIFIED_MEMORY_FUNCTIONS(TW_COMPARE_EXTENSION)
}

TEST(OpenClDriver, HasTheConstantsOfTheHeaders) {
#define TW_COMPARE_CONSTANT(ours, theirs, value) EXPECT_EQ(ours, theirs) << #theirs;
#define TW_COMPARE_CODE(name, value)                                                               \
  EXPECT_EQ(check(name, "go").error().message, "cannot go: " #name);
  TW_OPENCL_CONSTANTS(TW_COMPARE_CONSTANT)
  TW_OPENCL_CODES(TW_COMPARE_CODE)
  EXPECT_TRUE(check(CL_SUCCESS, "go"));
}

} // namespace tw::test
