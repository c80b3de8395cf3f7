#undef _FORTIFY_SOURCE // It refuses a longjmp to another stack.

#include "Block.h"

#include <algorithm>
#include <csetjmp>
#include <optional>

#include <sys/mman.h>
#include <ucontext.h>

namespace tw::amdgpu {
namespace {

constexpr size_t kMostSharedBytes = 320 << 10;
constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = 4 << 20; // Unoptimized code has a place there for each value.

/// Fibers switch by sigsetjmp, which unlike swapcontext needs no system call.
struct Fiber {
  sigjmp_buf start;
  sigjmp_buf paused;
  enum class State : uint8_t { Unmade, Fresh, Paused, Done } state = State::Unmade;
  Place place;
  const Operation *operation;
  Slots *slots;
};

/// Who has touched a byte of shared memory. A phase lasts from one barrier to the next.
struct History {
  static constexpr uint16_t kSeveral = UINT16_MAX;
  uint32_t writePhase;
  uint32_t readPhase;
  uint16_t writer;
  uint16_t reader;
};

/// There is one, and the caller of runGrid sees to it that launches take turns.
struct Machine {
  alignas(256) std::array<std::byte, kMostSharedBytes> shared;
  std::array<History, kMostSharedBytes> history;
  std::array<Fiber, kMostThreads> fibers;
  sigjmp_buf scheduler;
  Fiber *running;
  const HostKernel *kernel;
  size_t sharedBytes;
  uint32_t phase;
  std::optional<std::string> fault;
} machine;

void runFiber() {
  if (sigsetjmp(machine.running->start, 0) != 0) {
    machine.kernel->entry(machine.running->place.launch->parameters);
    machine.running->state = Fiber::State::Done;
  }
  siglongjmp(machine.scheduler, 1);
}

void make(Fiber &fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0),
                      .ss_size = kStackBytes};
  makecontext(&context, runFiber, 0);
  machine.running = &fiber;
  if (sigsetjmp(machine.scheduler, 0) == 0)
    setcontext(&context);
}

void resume(Fiber &fiber) {
  machine.running = &fiber;
  if (sigsetjmp(machine.scheduler, 0) == 0)
    siglongjmp(fiber.state == Fiber::State::Fresh ? fiber.start : fiber.paused, 1);
}

[[noreturn]] void stopWith(const char *cause) {
  machine.fault = cause;
  siglongjmp(machine.scheduler, 1);
}

void checkSharedAccess(size_t offset, size_t bytes, bool isStore) {
  if (offset > machine.sharedBytes || bytes > machine.sharedBytes - offset)
    stopWith("an access lies outside the block's shared memory");
  const auto thread = static_cast<uint16_t>(machine.running->place.thread);
  for (History &byte : std::span(machine.history).subspan(offset, bytes)) {
    const bool isReadByOther = byte.readPhase == machine.phase && byte.reader != thread;
    if ((byte.writePhase == machine.phase && byte.writer != thread) || (isStore && isReadByOther))
      stopWith("two threads race for shared memory, with no barrier between them");
    (isStore ? byte.writePhase : byte.readPhase) = machine.phase;
    if (isStore)
      byte.writer = thread;
    else
      byte.reader = isReadByOther ? History::kSeveral : thread;
  }
}

/// Until it meets a barrier. False once all its lanes are done.
Result<bool> runWave(std::span<Fiber> wave) {
  while (true) {
    std::vector<Slots *> slots;
    const Operation *operation = nullptr;
    for (Fiber &lane : wave) {
      if (lane.state != Fiber::State::Done)
        resume(lane);
      if (machine.fault)
        return fail(ErrorKind::Simulation, "in thread {} of block {}: {}", lane.place.thread,
                    lane.place.block[0], *std::exchange(machine.fault, {}));
      if (lane.state == Fiber::State::Done)
        continue;
      if (operation != nullptr && operation != lane.operation)
        return fail(ErrorKind::Simulation, "the lanes of a wave wait at different instructions");
      operation = lane.operation;
      slots.push_back(lane.slots);
    }
    if (operation == nullptr || !operation->inWave)
      return operation != nullptr;
    if (slots.size() != machine.kernel->lanes)
      return fail(ErrorKind::Simulation, "an instruction of a whole wave lacks some of its lanes");
    TW_CHECK(operation->inWave(slots));
  }
}

Status runBlock(const Launch &launch, std::array<unsigned, 3> block, std::span<Fiber> fibers) {
  const unsigned lanes = machine.kernel->lanes;
  for (unsigned thread = 0; thread < fibers.size(); ++thread) {
    if (fibers[thread].state == Fiber::State::Unmade)
      make(fibers[thread]);
    fibers[thread].state = Fiber::State::Fresh;
    fibers[thread].place = {&launch, block, thread, thread % lanes};
  }
  std::fill_n(machine.shared.begin(), machine.sharedBytes, std::byte{0xff}); // NaN in every type
  for (bool isWaiting = true; std::exchange(isWaiting, false);) {
    ++machine.phase;
    for (size_t first = 0; first < fibers.size(); first += lanes) {
      TW_TRY(const bool waits,
             runWave(fibers.subspan(first, std::min<size_t>(lanes, fibers.size() - first))));
      isWaiting |= waits;
    }
  }
  return {};
}

} // namespace

std::byte *sharedMemory() { return machine.shared.data(); }

Status runGrid(const HostKernel &kernel, const Launch &launch) {
  const unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
  machine.kernel = &kernel;
  machine.sharedBytes = kernel.staticSharedBytes + launch.sharedBytes;
  if (threads > kMostThreads || machine.sharedBytes > kMostSharedBytes)
    return fail(ErrorKind::Simulation, "no chip takes so large a block");
  for (unsigned z = 0; z < launch.grid[2]; ++z)
    for (unsigned y = 0; y < launch.grid[1]; ++y)
      for (unsigned x = 0; x < launch.grid[0]; ++x)
        TW_CHECK(runBlock(launch, {x, y, z}, std::span(machine.fibers).first(threads)));
  return {};
}

void perform(const Operation *operation, Slots *slots) {
  Fiber &fiber = *machine.running;
  if (operation->inLane)
    return operation->inLane(*slots, fiber.place);
  if (const size_t bytes = operation->sharedBytesRead)
    checkAccess(slots->get<const std::byte *>(1), bytes, bytes, kIsShared);
  fiber.state = Fiber::State::Paused;
  fiber.operation = operation;
  fiber.slots = slots;
  if (sigsetjmp(fiber.paused, 0) == 0)
    siglongjmp(machine.scheduler, 1);
}

void checkAccess(const std::byte *start, uint64_t bytes, uint64_t alignment, uint64_t flags) {
  if (reinterpret_cast<uintptr_t>(start) % alignment != 0)
    stopWith("an access is less aligned than the code says");
  if ((flags & kIsShared) != 0)
    return checkSharedAccess(start - sharedMemory(), bytes, (flags & kIsStore) != 0);
  auto holdsIt = [&](std::span<const std::byte> global) {
    return start >= global.data() && start + bytes <= global.data() + global.size();
  };
  if (std::ranges::none_of(machine.kernel->globals, holdsIt) &&
      !machine.running->place.launch->isAllocated(start, bytes))
    stopWith("an access lies outside all device memory");
}

} // namespace tw::amdgpu
