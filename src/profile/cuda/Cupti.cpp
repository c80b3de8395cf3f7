#include "profile/cuda/Cupti.h"

#include "support/CudaFolders.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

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

/// Some releases, such as 13.2, overflow the stack in any call where there is no driver. Nothing
/// tells the release without a call, so a child process makes the first.
bool survivesACall(void *handle) {
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr)
    return true;
  const auto getVersion = reinterpret_cast<Code (*)(uint32_t *)>(dlsym(handle, "cuptiGetVersion"));
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned kMostSeconds = 10;
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    std::signal(SIGALRM, SIG_DFL);
    alarm(kMostSeconds);
    uint32_t version = 0;
    getVersion(&version);
    _exit(0);
  }
  int status = 0;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

/// Two copies in a process would fight over the driver, so one that is loaded comes first.
std::vector<std::pair<std::string, int>> candidates() {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  std::vector<std::pair<std::string, int>> all;
  all.reserve(kLibraries.size());
  for (const char *name : kLibraries)
    all.emplace_back(name, kFlags | RTLD_NOLOAD);
  for (const std::filesystem::path &root : cudaFolders())
    for (const char *folder : {"lib", "lib64", "extras/CUPTI/lib64"})
      for (const char *name : kLibraries)
        all.emplace_back(root / folder / name, kFlags);
  if (chosenCudaFolder().empty())
    for (const char *name : kLibraries)
      all.emplace_back(name, kFlags);
  return all;
}

Failure missing(std::string_view cause) {
  return fail(ErrorKind::Device, "{}", cause)
      .note("run `pip install nvidia-cuda-cupti`, or set {} to the root of a CUDA toolkit of "
            "version 12.6 or later",
            kCudaFolderVariable);
}

Result<void *> openLibrary() {
  std::set<void *> tried;
  for (const auto &[path, flags] : candidates())
    if (void *handle = dlopen(path.c_str(), flags);
        handle != nullptr && tried.insert(handle).second && survivesACall(handle))
      return handle;
  if (tried.empty())
    return missing("NVIDIA's CUPTI is not installed");
  return fail(ErrorKind::Device, "the installed CUPTI does not work without NVIDIA's driver")
      .note("release 13.0 does: `pip install nvidia-cuda-cupti==13.0.*`");
}

Result<Library> open() {
  TW_TRY(void *const handle, openLibrary());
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
