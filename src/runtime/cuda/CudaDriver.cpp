#include "runtime/cuda/CudaDriver.h"

#include "runtime/gpu/DriverLibrary.h"

namespace tw::cuda {
namespace {

Failure noGpu(std::string_view cause) {
  return fail(ErrorKind::Device, "no NVIDIA GPU can be used: {}", cause)
      .note("the device sim runs the same code in a simulator");
}

Result<Driver> openDriver() {
  auto library = runtime::DriverLibrary::open({"libcuda.so.1"});
  if (!library)
    return noGpu(fmt::format("the CUDA driver is not installed ({})", library.error().message));

  Driver driver{};
#define TW_FIND(member, symbol) library->find(driver.member, #symbol);
  TW_CUDA_FUNCTIONS(TW_FIND)
  TW_EARLY_CUDA_FUNCTIONS(TW_FIND)
  if (library->missing != nullptr)
    return noGpu(fmt::format("the CUDA driver is too old to have {}", library->missing));
  TW_OPTIONAL_CUDA_FUNCTIONS(TW_FIND)

  if (const Code code = driver.init(0); code != Code::Success)
    return noGpu(fmt::format("the CUDA driver says: {}", describe(driver, code)));
  return driver;
}

} // namespace

Result<const Driver *> installedDriver() {
  static const Result<Driver> driver = openDriver();
  if (!driver)
    return Failure(driver.error());
  return &*driver;
}

std::string describe(const Driver &driver, Code code) {
  const char *text = nullptr;
  if (driver.getErrorString(code, &text) != Code::Success || text == nullptr)
    text = "unknown error";
  return fmt::format("{} (CUDA error {})", text, static_cast<int>(code));
}

} // namespace tw::cuda
