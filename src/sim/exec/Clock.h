// Happens-before. Each access is stamped with its warp's time, which advances whenever lanes of the
// warp synchronize. A thread knows that another's access is behind it if the stamp is below:
//
//   the block's horizon     set by a barrier that the whole block waits at
//   its warp's horizon      set by bar.warp.sync of the whole warp
//   a fact that it learned  from anything else: a partial barrier, a release and an acquire
//
// The horizons settle nearly every case with one comparison. Facts are a sparse vector clock.
//
// Bulk copies and wgmma are carried out by actors that are no warps, and are known only from facts.
// They read shared memory through another proxy, and so see a thread's write only after a proxy
// fence. That fence turns all facts about threads into a second kind, which they go by.
#pragma once

#include "sim/ptx/Lanes.h"

#include <memory>
#include <vector>

namespace tw::sim {

using Time = uint32_t;
/// The stamp of an asynchronous access that is not known to be complete: behind nobody.
inline constexpr Time kInFlight = ~Time{0};

/// Numbers the warps of a grid: the block's number times this, plus the warp's index.
inline constexpr uint64_t kWarpsPerBlock = 32;

/// An immutable set of facts. Copies share them.
class Knowledge {
public:
  /// All accesses of the subject (a thread, a warp or a block) before this time have happened.
  struct Fact {
    uint64_t subject;
    Time time;
    bool operator==(const Fact &) const = default;
  };

  Knowledge() = default;
  explicit Knowledge(std::vector<Fact> facts);

  bool isEmpty() const { return !facts; }
  Time timeOf(uint64_t subject) const;
  void add(const Knowledge &other);
  /// The facts about threads, as facts about what the asynchronous proxy sees.
  Knowledge fenced() const;
  bool operator==(const Knowledge &) const = default;

private:
  void merge(const Knowledge &other);

  std::shared_ptr<const std::vector<Fact>> facts; // by subject
};

/// The numbers from this one up are those of actors that are no warps.
inline constexpr uint64_t kFirstAsyncActor = uint64_t{1} << 47;

/// Whoever makes accesses, and stamps them with its time.
struct Actor {
  /// The fact that all its accesses before `time` are complete.
  Knowledge before(Time time) const;

  uint64_t warp = 0;
  Time now = 0;
  Time warpHorizon = 0;
};

class WarpClock : public Actor {
public:
  void reset(uint64_t warpNumber);

  /// Of the lanes of `other` that made an access at `time`, those not known to be behind `lane`.
  LaneMask unordered(int lane, uint64_t other, LaneMask lanes, Time time) const {
    if (other == warp)
      lanes = time < warpHorizon ? 0 : time == kInFlight ? lanes : lanes & ~laneBit(lane);
    else if (other / kWarpsPerBlock == warp / kWarpsPerBlock && time < blockHorizon)
      lanes = 0;
    return lanes && isInformed ? unknownTo(known[lane], other, lanes, time) : lanes;
  }

  /// The same for a write that `lane` is about to have read through the asynchronous proxy.
  LaneMask unfenced(int lane, uint64_t other, LaneMask lanes, Time time) const;
  void fenceProxy(LaneMask lanes);

  /// All that is behind these lanes, their own accesses included.
  Knowledge publish(LaneMask lanes);
  /// What these lanes have learned from others.
  Knowledge learned(LaneMask lanes) const;
  void learn(LaneMask lanes, const Knowledge &news);

  void synchronizeWarp();
  void synchronizeLanes(LaneMask lanes) { learn(lanes, publish(lanes)); }
  void passBlockBarrier(Time horizon) { now = warpHorizon = blockHorizon = horizon; }

  /// A relaxed read brings news that takes effect at the thread's next fence.
  void observe(int lane, const Knowledge &news);
  void fence(LaneMask lanes);
  /// What a relaxed write passes on: all that was behind the thread at its last fence.
  const Knowledge &fenced(int lane) const { return atLastFence[lane]; }

private:
  static LaneMask unknownTo(const Knowledge &facts, uint64_t other, LaneMask lanes, Time time,
                            uint64_t kind = 0);

  Time blockHorizon = 0;
  bool isInformed = false; // if not, the rows below are empty
  Row<Knowledge> known;
  Row<Knowledge> observed;
  Row<Knowledge> atLastFence;
};

} // namespace tw::sim
