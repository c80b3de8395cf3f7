// A warp runs one Path at a time: some of its lanes, at one step. A branch splits a path, and paths
// that reach the same step merge. Lanes that need others (for a shuffle, a barrier, an mma) wait as
// a Party until those have come, so a warp can stop anywhere and go on later.
#pragma once

#include "sim/exec/RaceDetector.h"
#include "sim/ptx/Program.h"

namespace tw::sim {

class Block;
struct Frame;

/// Where among its locals a caller keeps what it passes and what it gets back.
struct Call {
  std::vector<Extent> arguments;
  std::vector<Extent> results;
};

/// What has last happened to a register that wgmma borrows; see isa/LentRegisters.h.
struct Loan {
  /// It is in use until the warp knows that this many groups are complete.
  Time groups = 0;
  int lentAtLine = 0;
  bool holdsSums = false;
  /// It has only been given the value of such a register.
  bool isCopy = false;
  /// How many fences the warp had passed at its own last use of the register.
  uint32_t fencesAtUse = 0;
  int usedAtLine = 0;
};

/// The registers and locals of a function at one depth of calls. Lanes have a column each, so they
/// can share a frame even if they came from different calls.
struct Frame {
  struct Caller {
    Frame *frame = nullptr;
    const Step *next = nullptr;
    const Call *call = nullptr;
  };

  const Function *function = nullptr;
  int depth = 0;
  Extent locals;
  std::vector<std::byte> storage;
  Row<Caller> callers;
  std::vector<Loan> loans; // by row, as far as they are needed

  Registers registers() { return {storage.data()}; }
};

struct Meeting;

/// An instruction that lanes carry out together.
struct Collective {
  /// Lanes at different instructions meet if these are equal; if it is empty, they never do.
  std::string_view family;
  /// The mask of lanes that each lane waits for. Without one, it waits for the whole warp.
  std::optional<Slot> members;
  std::vector<Slot> inputs;
  std::vector<Slot> results;
  std::function<void(Warp &, const Meeting &)> complete;
};

struct Party {
  const Collective *collective;
  Frame *frame;
  const Step *step;
  LaneMask lanes;
};

struct Meeting {
  std::span<const Party> parties;
  LaneMask lanes;
  const Row<LaneMask> &members;

  /// Each lane's value of an input of its own instruction.
  template <typename T>
  Row<T> input(size_t index) const {
    Row<T> values = parties[0].frame->registers().row<T>(parties[0].collective->inputs[index]);
    for (const Party &party : parties.subspan(1))
      for (int lane : LanesOf{party.lanes})
        values[lane] = party.frame->registers().row<T>(party.collective->inputs[index])[lane];
    return values;
  }

  void setResult(size_t index, const Row<uint32_t> &values) const {
    for (const Party &party : parties)
      party.frame->registers().write(party.collective->results[index], values, party.lanes);
  }
};

/// One thread's cp.async, until that thread has waited for it.
struct AsyncCopy {
  Place source;
  Place destination;
  int lane;
  int line;
  uint32_t group;
};

/// One thread's bulk copies to global memory. The time of both actors is the number of its groups.
struct BulkStores {
  Actor reader;
  Actor writer;
};

/// Carries out a warp's wgmma. The time is the number of groups.
struct Multiplier {
  Actor actor;
  Time groupsComplete = 0;
  uint32_t fences = 0;
  Time groupsAtFence = 0;
};

class Warp {
public:
  Warp(Block &block, int index) : block(block), index(index) {}

  void start(uint64_t blockNumber, LaneMask lanes);
  bool canRun() const { return !paths.empty() && !barrier; }
  /// Runs until it has to wait, or for about that many instructions.
  void run(int64_t turn);
  int64_t instructionsThisTurn() const { return executed; }

  //===--- For the actions of steps ---===//

  void branch(uint32_t target, LaneMask lanes);
  void call(const Function &function, const Call &call, LaneMask lanes);
  void returnFromFunction(LaneMask lanes);
  void exit(LaneMask lanes);
  void meet(const Collective &collective, LaneMask lanes);
  /// Says that the lanes may be waiting for another thread's write, so others should get a turn.
  void poll() { ++polls; }
  /// Says that the lanes do wait for another thread, so the turn should end.
  void stall();
  /// Leaves the running path after this step.
  void interrupt() { stopRank = 0; }

  std::byte *localBytes(int lane, Address address) { return localMemory[lane].data() + address; }
  /// For each of those bytes, whether nothing has written it.
  uint8_t *localIsUnwritten(int lane, Address address) {
    return unwrittenLocals[lane].data() + address;
  }
  BulkStores &bulkStoresOf(int lane);
  std::span<const Party> waitingParties() const { return waiting; }

  Block &block;
  const int index;
  /// The lanes that have not exited.
  LaneMask live = 0;
  /// Of the running path.
  const Step *current = nullptr;
  Frame *frame = nullptr;
  Registers registers;

  std::deque<Frame> frames;
  WarpClock clock;
  std::optional<int> barrier;
  /// Of the last barrier that it passed: how many threads came, and how many of them said true.
  uint32_t barrierThreads = 0;
  uint32_t barrierVotes = 0;
  std::vector<AsyncCopy> copiesInFlight;
  Row<uint32_t> copyGroupsCommitted{};
  std::map<int, BulkStores> bulkStores; // by lane
  std::optional<Multiplier> multiplier; // from its first wgmma.fence on
  uint32_t clusterArrivals = 0;
  uint32_t clusterWaits = 0;
  /// The wait for an mbarrier that failed in its last turn.
  const Step *stalledAt = nullptr;

private:
  struct Path {
    Frame *frame;
    const Step *next;
    LaneMask lanes;
    /// It seems to spin, so all other paths go first.
    bool isResting = false;
  };

  void addPath(const Path &path);
  Path takeNextPath();
  void runPath(const Path &path);
  void leave(LaneMask lanes);
  bool shouldYield() const;

  void enter(Frame &entered);
  void prepare(Frame &fresh, const Function &function, int depth);
  Frame *frameFor(const Function &function, int depth);
  void pass(int lane, Address from, Address to, uint64_t size);
  bool completeAnyMeeting();
  bool tryToComplete(const Party &first, LaneMask wanted);

  std::vector<Path> paths;
  std::vector<Party> waiting;
  Row<LaneMask> members{};
  Row<std::vector<std::byte>> localMemory;
  Row<std::vector<uint8_t>> unwrittenLocals;

  LaneMask active = 0;
  const Step *next = nullptr;
  /// The running path stops before a step of this rank or more.
  uint32_t stopRank = 0;
  int64_t turnLength = 0;
  int64_t executed = 0;
  int polls = 0;
};

} // namespace tw::sim
