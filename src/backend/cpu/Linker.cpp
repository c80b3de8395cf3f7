#include "backend/cpu/Linker.h"

#include "backend/Llvm.h"
#include "support/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

#include <sys/mman.h>

#include <deque>

LLD_HAS_DRIVER(elf)

// What only lld's link-time optimization would call. cmake/Mlir.cmake leaves the real ones out.
extern "C" void twSkipLlvmTarget() {}
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

namespace tw::cpu {

Result<std::string> linkSharedObject(std::string_view object,
                                     std::span<const std::string> options) {
  return linkSharedObject(std::span(&object, 1), options);
}

Result<std::string> linkSharedObject(std::span<const std::string_view> objects,
                                     std::span<const std::string> options) {
  // lld reads only files. It can read one in memory, but it writes beside its output's path.
  std::vector<std::string> arguments(options.begin(), options.end());
  std::deque<llvm::raw_fd_ostream> inputs;
  for (const std::string_view object : objects) {
    const int descriptor = memfd_create("kernels.o", MFD_CLOEXEC);
    if (descriptor < 0)
      return fail(ErrorKind::Device, "cannot make a file in memory: {}", std::strerror(errno));
    inputs.emplace_back(descriptor, /*shouldClose=*/true, /*unbuffered=*/true) << object;
    arguments.push_back(fmt::format("/proc/self/fd/{}", descriptor));
  }

  llvm::SmallString<128> linked;
  if (const std::error_code error = llvm::sys::fs::createTemporaryFile("tilewright", "so", linked))
    return fail(ErrorKind::Device, "cannot make a temporary file: {}", error.message())
        .note("set TMPDIR to a folder that can be written");
  const llvm::FileRemover remover(linked);

  llvm::SmallVector<const char *> command{"ld.lld", "-shared", "--no-undefined", "--threads=1"};
  for (const std::string &argument : arguments)
    command.push_back(argument.c_str());
  command.append({"-o", linked.c_str()});
  std::string messages;
  llvm::raw_string_ostream errors(messages);
  const std::unique_lock lock(llvmOptionsMutex());
  const lld::Result result = lld::lldMain(command, errors, errors, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return fail(ErrorKind::Internal, "linking the kernels failed: {}",
                llvm::StringRef(messages).trim().str());
  TW_TRY(std::string sharedObject, readFile(linked.c_str()));
  if (sharedObject.empty())
    return fail(ErrorKind::Input, "with these options the linker writes nothing");
  return sharedObject;
}

} // namespace tw::cpu
