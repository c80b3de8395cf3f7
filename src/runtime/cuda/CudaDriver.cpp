#include "runtime/cuda/CudaDriver.h"

#include <dlfcn.h>

namespace tw::cuda {
namespace {

Failure noGpu(std::string_view cause) {
  return fail(ErrorKind::Device, "no NVIDIA GPU can be used: {}", cause)
      .note("the device sim runs the same code in a simulator");
}

Result<Driver> openDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    return noGpu(fmt::format("the CUDA driver is not installed ({})", dlerror()));

  Driver driver{};
  const char *missing = nullptr;
  const auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr)
      missing = name;
  };
#define TW_FIND(member, symbol) find(driver.member, #symbol);
  TW_CUDA_FUNCTIONS(TW_FIND)
  TW_EARLY_CUDA_FUNCTIONS(TW_FIND)
  if (missing != nullptr)
    return noGpu(fmt::format("the CUDA driver is too old to have {}", missing));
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
