#include "runtime/gpu/DriverLibrary.h"

#include <link.h>

namespace tw::runtime {

Result<DriverLibrary> DriverLibrary::open(const std::vector<std::string> &names) {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  for (const std::string &name : names)
    if (void *loaded = dlopen(name.c_str(), kMode | RTLD_NOLOAD))
      return DriverLibrary(loaded);
  std::string cause;
  for (const std::string &name : names) {
    if (void *opened = dlopen(name.c_str(), kMode))
      return DriverLibrary(opened);
    if (cause.empty())
      cause = dlerror();
  }
  return fail(ErrorKind::Device, "{}", cause);
}

std::string DriverLibrary::path() const {
  link_map *map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map));
  return map->l_name;
}

} // namespace tw::runtime
