#include "tune/Worker.h"

#include "support/Files.h"

#include "llvm/ADT/StringRef.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace fs = std::filesystem;

namespace tw::tune {
namespace {

/// It lies beside our library in a wheel, and in `bin` otherwise.
Result<fs::path> findCommand() {
  Dl_info library{};
  dladdr(reinterpret_cast<void *>(&serveAsWorker), &library);
  std::error_code ignored;
  const fs::path folder = fs::canonical(library.dli_fname, ignored).parent_path();
  for (const char *place : {"tilewright", "../bin/tilewright", "../../bin/tilewright"})
    if (fs::is_regular_file(folder / place, ignored))
      return folder / place;
  return fail(ErrorKind::Device, "tuning needs the tilewright command, and there is none near {}",
              folder.string())
      .note("install Tilewright again");
}

Failure cannotStart(int cause) {
  return fail(ErrorKind::Device, "cannot start a worker process: {}", std::strerror(cause));
}

std::string lastLineOf(int file) {
  const std::string text = "\n" + readFile(fmt::format("/proc/self/fd/{}", file)).value_or("");
  return llvm::StringRef(text).rtrim().rsplit('\n').second.str();
}

} // namespace

Status Worker::start() {
  TW_TRY(const fs::path command, findCommand());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return cannotStart(errno);
  channel = Channel(Descriptor(ends[0]));
  const Descriptor theirs(ends[1]);
  log = Descriptor(memfd_create("tilewright-worker", MFD_CLOEXEC));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  // In a group of its own, Ctrl-C does not reach it, and so is never taken for a crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::string limit = fmt::format("TILEWRIGHT_NUM_THREADS={}", threads);
  std::vector<char *> environment{limit.data()}; // Of two with one name, the first counts.
  for (char **variable = environ; *variable != nullptr; ++variable)
    environment.push_back(*variable);
  environment.push_back(nullptr);
  std::string program = command;
  std::string verb(kWorkerCommand);
  const std::array<char *, 3> arguments{program.data(), verb.data(), nullptr};
  const int cause = posix_spawn(&process, program.c_str(), &files, &attributes, arguments.data(),
                                environment.data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (cause == 0)
    return {};
  process = 0;
  return cannotStart(cause);
}

int Worker::stop() {
  int status = 0;
  // After a fork, the process is the parent's to end.
  if (siginfo_t state{};
      process != 0 && waitid(P_PID, process, &state, WEXITED | WNOHANG | WNOWAIT) == 0) {
    kill(-process, SIGKILL); // with any assembler that it has started
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
      continue;
  }
  process = 0;
  return status;
}

Finding Worker::describeEnd(Channel::End end, const Patience &patience) {
  const int status = stop();
  if (end != Channel::End::Closed)
    return {Outcome::Hung, {}, fmt::format("it had not ended after {:.3g} s", patience.seconds)};
  std::string detail = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                           : fmt::format("exit status {}", WEXITSTATUS(status));
  if (const std::string line = lastLineOf(log); !line.empty())
    detail += ": " + line;
  return {Outcome::Crashed, {}, detail};
}

Result<Worker::Answer> Worker::ask(const Frames &request, const Patience &patience) {
  // One that is about to end by itself would look as if the candidate had crashed it.
  if (process != 0 && (std::chrono::steady_clock::now() - lastUse > kWorkerPatience / 2 ||
                       channel.isClosedWithin(0)))
    stop();
  if (process == 0)
    TW_CHECK(start());
  Channel::Or<Frames> frames =
      channel.send(request, patience).and_then([&] { return channel.receive(patience); });
  lastUse = std::chrono::steady_clock::now();
  if (!frames) {
    const Finding mishap = describeEnd(frames.error(), patience);
    if (frames.error() == Channel::End::Cancelled)
      return fail(ErrorKind::Input, "tuning was interrupted");
    return Answer{.mishap = mishap};
  }
  TW_TRY(std::vector<Finding> findings, decodeReply(frames->front()));
  return Answer{std::move(findings), std::move(frames->back())};
}

} // namespace tw::tune
