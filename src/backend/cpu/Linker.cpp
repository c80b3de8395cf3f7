#include "backend/cpu/Linker.h"

#include "backend/Llvm.h"
#include "support/FileWriting.h"
#include "support/OutOfMemory.h"

#include "lld/Common/Driver.h"
#include "llvm/Plugins/PassPlugin.h"

#include <fcntl.h>

#include <future>

LLD_HAS_DRIVER(elf)

// What only lld's link-time optimization would call. cmake/Mlir.cmake leaves the real ones out.
extern "C" void twSkipLlvmTarget() {}
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

namespace tw::cpu {
namespace {

Status runLld(std::span<const std::string> arguments, Descriptor &&pipe) {
  const Descriptor output = std::move(pipe); // Closing it ends what the reader gets.
  llvm::SmallVector<const char *> command{"ld.lld", "-shared", "--no-undefined", "--threads=1"};
  for (const std::string &argument : arguments)
    command.push_back(argument.c_str());
  const std::string path = output.path();
  command.append({"-o", path.c_str()});
  std::string messages;
  llvm::raw_string_ostream errors(messages);
  const std::unique_lock lock(llvmOptionsMutex());
  const lld::Result result = lld::lldMain(command, errors, errors, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return fail(ErrorKind::Internal, "linking the kernels failed: {}",
                llvm::StringRef(messages).trim().str());
  return {};
}

/// It reads to the end whatever happens, or the writer would wait for ever.
Result<std::string> drain(int pipe) {
  Result<std::string> bytes;
  std::array<char, 1 << 14> chunk;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(pipe, &chunk, chunk.size()))) > 0;)
    try {
      if (bytes)
        bytes->append(chunk.data(), count);
    } catch (const std::bad_alloc &) {
      bytes =
          tl::unexpected(Error{.kind = ErrorKind::Device, .message = std::string(kOutOfMemory)});
    }
  return bytes;
}

/// For a regular file, lld writes a draft beside it, and takes over the process's signal handlers
/// to remove that. So it gets a pipe.
Result<std::string> linkToMemory(std::span<const std::string> arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return fail(ErrorKind::Device, "cannot make a pipe for the linker: {}", std::strerror(errno));
  const Descriptor from(ends[0]);
  Descriptor to(ends[1]);
  // lld would never close its end if that got the number of a standard stream, all three of which
  // may be closed.
  const Descriptor third(fcntl(from, F_DUPFD_CLOEXEC, 0));
  // Only the end of its thread frees lld's sections.
  std::future<Status> linked;
  try {
    linked = std::async(std::launch::async, runLld, arguments, std::move(to));
  } catch (const std::system_error &error) {
    return fail(ErrorKind::Device, "cannot start a thread for the linker: {}", error.what());
  }
  Result<std::string> bytes = drain(from);
  TW_CHECK(linked.get());
  return bytes;
}

} // namespace

Result<std::string> linkSharedObject(std::string_view object,
                                     std::span<const std::string> options) {
  return linkSharedObject(std::span(&object, 1), options);
}

Result<std::string> linkSharedObject(std::span<const std::string_view> objects,
                                     std::span<const std::string> options) {
  std::vector<std::string> arguments(options.begin(), options.end());
  std::vector<Descriptor> inputs;
  for (const std::string_view object : objects) {
    TW_TRY(inputs.emplace_back(), fileInMemory(object));
    arguments.push_back(inputs.back().path());
  }
  TW_TRY(std::string sharedObject, linkToMemory(arguments));
  if (sharedObject.empty())
    return fail(ErrorKind::Input, "with these options the linker writes nothing");
  return sharedObject;
}

} // namespace tw::cpu
