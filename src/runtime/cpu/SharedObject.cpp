#include "runtime/cpu/SharedObject.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>

namespace tw::runtime {
namespace {

Failure cannotLoad(std::string_view cause) {
  return fail(ErrorKind::Device, "cannot load the module's CPU code: {}", cause);
}

/// dlopen takes a path that it has seen for the object that it loaded then, and descriptors are
/// reused. So the path also spells out the file's inode, in steps that lead nowhere: "/" and "./".
std::string uniquePath(int descriptor, ino_t inode) {
  std::string path = "/proc/self/fd/";
  for (; inode != 0; inode /= 2)
    path += inode % 2 == 0 ? "/" : "./";
  return path + std::to_string(descriptor);
}

} // namespace

Result<std::unique_ptr<SharedObject>> SharedObject::load(std::string_view elf) {
  const int descriptor = memfd_create("tilewright-kernels", MFD_CLOEXEC);
  if (descriptor < 0)
    return cannotLoad(std::strerror(errno));
  const std::unique_ptr<FILE, int (*)(FILE *)> file(fdopen(descriptor, "wb"), std::fclose);
  struct stat status{};
  if (!file || std::fwrite(elf.data(), 1, elf.size(), file.get()) != elf.size() ||
      std::fflush(file.get()) != 0 || fstat(descriptor, &status) != 0)
    return cannotLoad(std::strerror(errno));

  void *handle = dlopen(uniquePath(descriptor, status.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string_view message = dlerror(); // "PATH: CAUSE"
    return cannotLoad(message.substr(message.find(' ') + 1));
  }
  return std::unique_ptr<SharedObject>(new SharedObject(handle));
}

SharedObject::~SharedObject() { dlclose(handle); }

Result<void *> SharedObject::find(const std::string &symbol) const {
  if (void *address = dlsym(handle, symbol.c_str()))
    return address;
  return cannotLoad(fmt::format("it has no kernel named '{}'", symbol));
}

} // namespace tw::runtime
