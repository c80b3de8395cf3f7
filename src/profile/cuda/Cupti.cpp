#include "profile/cuda/Cupti.h"

#include "support/CudaFolders.h"

#include <dlfcn.h>

namespace tw::cupti {
namespace {

constexpr std::array kLibraries{"libcupti.so.13", "libcupti.so.12"};

const char *remedyFor(Code code) {
  switch (code) {
  case Code::InsufficientPrivileges:
    return "run with CAP_SYS_ADMIN, or load the nvidia module with "
           "NVreg_RestrictProfilingToAdminUsers=0";
  case Code::VirtualizedDevice:
  case Code::VirtualizedDevicePrivileges:
    return "have profiling enabled for this virtual GPU";
  case Code::HardwareBusy:
  case Code::MultipleSubscribers:
    return "stop other profilers on this GPU, such as Nsight, DCGM or torch.profiler";
  default:
    return "use a CUPTI that is no newer than the driver, and see whether `ncu` can count here";
  }
}

class Library final : public Cupti {
public:
  explicit Library(void *handle) : handle(handle) {}

  Status invoke(const char *symbol, Header &header) const override {
    const Code code = reinterpret_cast<Code (*)(Header *)>(dlsym(handle, symbol))(&header);
    if (code == Code::Success)
      return {};
    const char *text = "an unknown error";
    reinterpret_cast<Code (*)(Code, const char **)>(dlsym(handle, "cuptiGetResultString"))(code,
                                                                                           &text);
    return fail(ErrorKind::Device, "{} failed with {}", symbol, text).note("{}", remedyFor(code));
  }

private:
  void *handle;
};

/// Two copies in a process would fight over the driver, so one that is loaded comes first.
void *openLibrary() {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  for (const char *name : kLibraries)
    if (void *handle = dlopen(name, kFlags | RTLD_NOLOAD))
      return handle;
  for (const std::filesystem::path &root : cudaFolders())
    for (const char *folder : {"lib", "lib64", "extras/CUPTI/lib64"})
      for (const char *name : kLibraries)
        if (void *handle = dlopen((root / folder / name).c_str(), kFlags))
          return handle;
  for (const char *name : kLibraries)
    if (void *handle = chosenCudaFolder().empty() ? dlopen(name, kFlags) : nullptr)
      return handle;
  return nullptr;
}

Failure missing(std::string_view cause) {
  return fail(ErrorKind::Device, "{}", cause)
      .note("run `pip install nvidia-cuda-cupti`, or set {} to the root of a CUDA toolkit of "
            "version 12.6 or later",
            kCudaFolderVariable);
}

Result<Library> open() {
  void *const handle = openLibrary();
  if (handle == nullptr)
    return missing("NVIDIA's CUPTI is not installed");
#define TW_SYMBOL(Parameters, symbol) #symbol,
  for (const char *symbol : {TW_CUPTI_FUNCTIONS(TW_SYMBOL)})
    if (dlsym(handle, symbol) == nullptr)
      return missing(fmt::format("the installed CUPTI is too old to have {}", symbol));
  // CUPTI opens this one by its name alone, which finds it only if it is loaded or on the path.
  if (Dl_info found; dladdr(dlsym(handle, kSymbolOf<Initialize>), &found) != 0)
    dlopen(std::filesystem::path(found.dli_fname).replace_filename("libnvperf_host.so").c_str(),
           RTLD_LAZY | RTLD_LOCAL);
  return Library(handle);
}

} // namespace

Result<const Cupti *> installed() {
  static const Result<Library> library = open();
  if (!library)
    return Failure(library.error());
  return &*library;
}

} // namespace tw::cupti
