#include "support/CudaFolders.h"

#include "support/Environment.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace fs = std::filesystem;

namespace tw {
namespace {

/// One of these on the PATH shows where a toolkit is.
constexpr std::array kPrograms{"ptxas", "tileiras"};

/// In descending order of their names, so that cu13 comes before cu12.
std::vector<fs::path> childrenOf(const fs::path &folder) {
  std::error_code ignored;
  std::vector<fs::path> children(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(children, std::greater());
  return children;
}

std::vector<fs::path> sitePackageFolders() {
  std::vector<fs::path> folders;
  if (Dl_info self; dladdr(&kPrograms, &self) != 0)
    for (fs::path above = self.dli_fname; above.has_relative_path(); above = above.parent_path())
      if (above.filename() == "tilewright")
        folders.push_back(above.parent_path());

  fs::path cache = environmentPath("XDG_CACHE_HOME");
  if (cache.empty())
    cache = environmentPath("HOME") / ".cache";
  for (const fs::path &environment :
       {environmentPath("VIRTUAL_ENV"), environmentPath("CONDA_PREFIX"),
        cache / "tilewright-dev/venv"})
    if (environment.is_absolute())
      for (const fs::path &python : childrenOf(environment / "lib"))
        if (python.filename().string().starts_with("python"))
          folders.push_back(python / "site-packages");
  return folders;
}

/// Empty if it is not on the PATH.
fs::path folderOfProgram(const char *name) {
  std::istringstream folders(environmentPath("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');)
    if (const fs::path program = fs::path(folder) / name; access(program.c_str(), X_OK) == 0)
      return program.parent_path();
  return {};
}

} // namespace

fs::path chosenCudaFolder() { return environmentPath(kCudaFolderVariable); }

std::vector<fs::path> cudaFolders() {
  if (fs::path chosen = chosenCudaFolder(); !chosen.empty())
    return {std::move(chosen)};
  std::vector<fs::path> roots{environmentPath("CUDA_HOME"), environmentPath("CUDA_PATH")};
  for (const char *program : kPrograms)
    roots.push_back(folderOfProgram(program).parent_path());
  roots.emplace_back("/usr/local/cuda");
  for (const fs::path &packages : sitePackageFolders())
    std::ranges::move(childrenOf(packages / "nvidia"), back_inserter(roots));
  std::erase(roots, fs::path());
  return roots;
}

} // namespace tw
