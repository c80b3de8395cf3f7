#include "runtime/cpu/SharedObject.h"

#include "runtime/Checksum.h"
#include "support/Environment.h"
#include "support/Files.h"
#include "support/Forks.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>

namespace tw::runtime {
namespace {

/// A debugger reads an object through its descriptor. But descriptors are scarce, so one is kept
/// only while the process has fewer than this many.
constexpr int kSpareDescriptors = 128;

Failure cannotLoad(std::string_view cause) {
  return fail(ErrorKind::Device, "cannot load the module's CPU code: {}", cause);
}

/// dlopen takes a path that it has seen for the object that it loaded then, and descriptors are
/// reused. So the path also spells out the file's inode, in steps that lead nowhere: "/" and "./".
/// It names the process by its number, since to a debugger /proc/self is the debugger.
std::string uniquePath(int descriptor, ino_t inode) {
  std::error_code unmounted; // which dlopen reports
  std::string path = std::filesystem::canonical("/proc/self", unmounted) / "fd/";
  for (; inode != 0; inode /= 2)
    path += inode % 2 == 0 ? "/" : "./";
  return path + std::to_string(descriptor);
}

/// Empty unless code is to be loaded from files. perf tells the programs that it starts where it
/// keeps its own copies of what they load.
std::filesystem::path codeFolder() {
  const std::filesystem::path chosen = environmentPath("TILEWRIGHT_CODE_DIR");
  const std::filesystem::path ofPerf = environmentPath("PERF_BUILDID_DIR");
  return chosen.empty() && !ofPerf.empty() ? ofPerf / "tilewright" : chosen;
}

Result<std::string> putInFolder(std::string_view elf, const std::filesystem::path &folder) {
  const std::filesystem::path path = folder / fmt::format("kernels-{:016x}.so", hashOf(elf));
  std::error_code unmade; // which writing reports
  std::filesystem::create_directories(folder, unmade);
  // To perf, a file that has been replaced is gone.
  if (readFile(path).value_or("") != elf)
    if (const Status written = writeFile(path, elf); !written)
      return Failure(written.error())
          .note("set TILEWRIGHT_CODE_DIR to a folder that can be written");
  return path.string();
}

} // namespace

Result<std::string> SharedObject::putInMemory(std::string_view elf) {
  const int descriptor = memfd_create("tilewright-kernels", MFD_CLOEXEC);
  if (descriptor < 0)
    return cannotLoad(std::strerror(errno));
  file.reset(fdopen(descriptor, "wb"));
  struct stat status{};
  if (!file || std::fwrite(elf.data(), 1, elf.size(), file.get()) != elf.size() ||
      std::fflush(file.get()) != 0 || fstat(descriptor, &status) != 0)
    return cannotLoad(std::strerror(errno));
  return uniquePath(descriptor, status.st_ino);
}

Result<std::unique_ptr<SharedObject>> SharedObject::load(std::string_view elf) {
  std::unique_ptr<SharedObject> object(new SharedObject);
  const std::filesystem::path folder = codeFolder();
  TW_TRY(const std::string path,
         folder.empty() ? object->putInMemory(elf) : putInFolder(elf, folder));
  object->handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (object->handle == nullptr) {
    const std::string_view message = dlerror(); // "PATH: CAUSE"
    return cannotLoad(message.substr(message.find(' ') + 1));
  }
  if (object->file && fileno(object->file.get()) >= kSpareDescriptors)
    object->file.reset();
  return object;
}

SharedObject::~SharedObject() {
  const NoForks noForks;
  if (handle != nullptr)
    dlclose(handle);
}

Result<void *> SharedObject::find(const std::string &symbol) const {
  if (void *address = dlsym(handle, symbol.c_str()))
    return address;
  return cannotLoad(fmt::format("it has no kernel named '{}'", symbol));
}

} // namespace tw::runtime
