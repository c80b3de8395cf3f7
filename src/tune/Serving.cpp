// The worker's side of Worker.h.
#include "compiler/Tunings.h"
#include "tune/Stand.h"
#include "tune/Worker.h"

#include <sys/resource.h>

#include <csignal>
#include <thread>

namespace tw::tune {
namespace {

/// Times from another chip, or from another compiler, would be stored under a key that they are not
/// for.
Status checkMachine(const LoneKernel &lone, const Candidate &candidate) {
  const Task &task = lone.task();
  TW_TRY(const Target target, Target::parse(candidate.target));
  TW_TRY(const runtime::Device *device, runtime::openDevice(task.device, target));
  if (!haveOneChip(device->target(), target))
    return fail(ErrorKind::Device, "a machine whose chip is {} cannot time code for {}",
                device->target().chipName(), candidate.target)
        .note("tune for {}, or on a machine that has the chip", device->target().str());
  if (target.backend == BackendKind::Cpu && runtime::defaultThreadCount() != task.threads)
    return fail(ErrorKind::Device, "a machine that may use only {} of {} threads cannot time them",
                runtime::defaultThreadCount(), task.threads)
        .note("set TILEWRIGHT_NUM_THREADS where the tuner runs");
  TW_TRY(const auto backend, lone.backendFor(target));
  if (const std::string ours = generatorOf(*backend).value_or("incomplete");
      ours != candidate.generator)
    return fail(ErrorKind::Device, "a machine's code generator is {}, and the tuner's is {}", ours,
                candidate.generator)
        .note("install the same Tilewright and tools on both");
  return {};
}

/// Keeps what it has for the last kernel, since the next request is mostly for the same.
class Server {
public:
  Frames answer(const Frames &request) {
    std::string module;
    const Reply reply = handle(request, module);
    return {encode(reply), std::move(module)};
  }

private:
  Reply handle(const Frames &request, std::string &module) {
    TW_TRY(const Job job, decodeJob(request[1]));
    if (!lone || lone->task() != job.task) {
      stand.reset();
      TW_TRY(lone, LoneKernel::of(job.task));
    }
    if (request[0] == "compile") {
      TW_TRY(module, lone->compile(job.candidates.front()));
      return {};
    }
    TW_CHECK(prepare(job));
    return request[0] == "measure" ? stand->measure(job, std::span(request).subspan(2)) : Reply();
  }

  Status prepare(const Job &job) {
    for (const Candidate &candidate : job.candidates)
      if (const std::array key{job.task.device, candidate.target, candidate.generator};
          !suited.contains(key)) {
        TW_CHECK(checkMachine(*lone, candidate));
        suited.insert(key);
      }
    if (stand)
      return {};
    auto opened = Stand::open(*lone, job.candidates.front());
    if (!opened)
      return fail(ErrorKind::Internal, "with its default schedule: {}", opened.error().message);
    stand = std::move(*opened);
    return {};
  }

  std::unique_ptr<LoneKernel> lone;
  std::unique_ptr<Stand> stand;
  std::set<std::array<std::string, 3>> suited; // devices, targets and generators
};

} // namespace

void serveAsWorker() {
  const rlimit noCores{};
  setrlimit(RLIMIT_CORE, &noCores);
  static const Channel channel{Descriptor(STDIN_FILENO)};
  // A candidate that hangs must not outlive a tuner that is killed.
  std::thread([] {
    while (!channel.isClosedWithin(-1))
      continue;
    if (getpgrp() == getpid())
      kill(0, SIGKILL); // with any assembler that it has started
    _exit(0);
  }).detach();

  Server server;
  const Patience patience{std::chrono::duration<double>(kWorkerPatience).count()};
  while (const Channel::Or<Frames> request = channel.receive(patience))
    if (!channel.send(server.answer(*request)))
      break;
  _exit(0);
}

} // namespace tw::tune
