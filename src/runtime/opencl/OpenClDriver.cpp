#include "runtime/opencl/OpenClDriver.h"

#include "runtime/gpu/DriverLibrary.h"

namespace tw::opencl {
namespace {

Result<Driver> openDriver() {
  auto library = runtime::DriverLibrary::open({"libOpenCL.so.1"});
  if (!library)
    return fail(ErrorKind::Device, "the OpenCL loader is not installed ({})",
                library.error().message)
        .note("Debian has it in ocl-icd-libopencl1, and Intel's GPU driver in intel-opencl-icd");
  Driver driver{};
#define TW_FIND(member, symbol) library->find(driver.member, #symbol);
  TW_OPENCL_FUNCTIONS(TW_FIND)
  if (library->missing != nullptr)
    return fail(ErrorKind::Device, "the OpenCL loader is too old to have {}", library->missing);
  return driver;
}

std::string describe(Code code) {
#define TW_NAME(name, value) std::pair<Code, const char *>(value, #name),
  for (const auto &[known, name] : {TW_OPENCL_CODES(TW_NAME)})
    if (known == code)
      return name;
  return fmt::format("OpenCL error {}", code);
}

} // namespace

Result<const Driver *> installedDriver() {
  static const Result<Driver> driver = openDriver();
  return driver.map([](const Driver &table) { return &table; });
}

Result<UnifiedMemory> unifiedMemoryOf(const Driver &driver, Handle platform) {
  UnifiedMemory memory{};
  const char *missing = nullptr;
  const auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(driver.getExtensionFunction(platform, name));
    missing = function == nullptr ? name : missing;
  };
#define TW_ASK(member, symbol) find(memory.member, #symbol);
  TW_UNIFIED_MEMORY_FUNCTIONS(TW_ASK)
  if (missing != nullptr)
    return fail(ErrorKind::Device, "the OpenCL driver is too old to have {}", missing);
  return memory;
}

Status check(Code code, std::string_view action) {
  return code == 0 ? Status() : fail(ErrorKind::Device, "cannot {}: {}", action, describe(code));
}

} // namespace tw::opencl
