#include "sim/exec/Clock.h"

#include <algorithm>
#include <span>
#include <utility>

namespace tw::sim {
namespace {

/// Set in the subject of a fact that a proxy fence has made.
constexpr uint64_t kFenced = uint64_t{1} << 63;

uint64_t threadSubject(uint64_t warp, int lane) { return warp * 2 * kLanes + lane; }
uint64_t warpSubject(uint64_t warp) { return threadSubject(warp, kLanes); }
uint64_t blockSubject(uint64_t warp) { return warpSubject(warp - warp % kWarpsPerBlock) + 1; }

} // namespace

Knowledge::Knowledge(std::vector<Fact> unsorted) {
  std::ranges::sort(unsorted, {}, &Fact::subject);
  facts = std::make_shared<const std::vector<Fact>>(std::move(unsorted));
}

Time Knowledge::timeOf(uint64_t subject) const {
  if (!facts)
    return 0;
  const auto found = std::ranges::lower_bound(*facts, subject, {}, &Fact::subject);
  return found != facts->end() && found->subject == subject ? found->time : 0;
}

void Knowledge::add(const Knowledge &other) {
  if (other.isEmpty() || other == *this)
    return;
  if (isEmpty()) {
    facts = other.facts;
    return;
  }
  // The lanes of a warp learn the same news one by one, and should go on sharing what they know.
  thread_local std::array<Knowledge, 3> last; // both terms, and their sum
  if (last[0] != *this || last[1] != other) {
    last[0] = *this;
    last[1] = other;
    merge(other);
    last[2] = *this;
  }
  *this = last[2];
}

void Knowledge::merge(const Knowledge &other) {
  std::vector<Fact> all(facts->size() + other.facts->size());
  std::ranges::merge(*facts, *other.facts, all.begin(), [](const Fact &a, const Fact &b) {
    return a.subject != b.subject ? a.subject < b.subject : a.time > b.time;
  });
  all.erase(std::ranges::unique(all, {}, &Fact::subject).begin(), all.end());
  if (all == *other.facts)
    facts = other.facts;
  else if (all != *facts)
    facts = std::make_shared<const std::vector<Fact>>(std::move(all));
}

Knowledge Knowledge::fenced() const {
  std::vector<Fact> shifted;
  for (const Fact &fact : facts ? std::span(*facts) : std::span<const Fact>())
    if (fact.subject < threadSubject(kFirstAsyncActor, 0))
      shifted.push_back({fact.subject | kFenced, fact.time});
  return Knowledge(std::move(shifted));
}

Knowledge Actor::before(Time time) const { return Knowledge({{warpSubject(warp), time}}); }

void WarpClock::reset(uint64_t warpNumber) {
  warp = warpNumber;
  passBlockBarrier(0);
  if (std::exchange(isInformed, false))
    known = observed = atLastFence = {};
}

LaneMask WarpClock::unknownTo(const Knowledge &facts, uint64_t other, LaneMask lanes, Time time,
                              uint64_t kind) {
  if (time < facts.timeOf(warpSubject(other) | kind) ||
      time < facts.timeOf(blockSubject(other) | kind))
    return 0;
  for (int lane : LanesOf{lanes})
    if (time < facts.timeOf(threadSubject(other, lane) | kind))
      lanes &= ~laneBit(lane);
  return lanes;
}

LaneMask WarpClock::unfenced(int lane, uint64_t other, LaneMask lanes, Time time) const {
  return other >= kFirstAsyncActor ? 0 : unknownTo(known[lane], other, lanes, time, kFenced);
}

void WarpClock::fenceProxy(LaneMask lanes) { learn(lanes, publish(lanes).fenced()); }

Knowledge WarpClock::publish(LaneMask lanes) {
  ++now;
  std::vector<Knowledge::Fact> own{{blockSubject(warp), blockHorizon},
                                   {warpSubject(warp), lanes == kAllLanes ? now : warpHorizon}};
  if (lanes != kAllLanes)
    for (int lane : LanesOf{lanes})
      own.push_back({threadSubject(warp, lane), now});
  std::erase_if(own, [](const Knowledge::Fact &fact) { return fact.time == 0; });
  Knowledge all(std::move(own));
  all.add(learned(lanes));
  return all;
}

Knowledge WarpClock::learned(LaneMask lanes) const {
  Knowledge all;
  for (int lane : LanesOf{isInformed ? lanes : 0})
    all.add(known[lane]);
  return all;
}

void WarpClock::learn(LaneMask lanes, const Knowledge &news) {
  if (news.isEmpty())
    return;
  isInformed = true;
  // Neighbouring lanes mostly know the same, and then share the sum too.
  Knowledge before;
  Knowledge after = news;
  for (int lane : LanesOf{lanes}) {
    if (known[lane] != before) {
      after = before = known[lane];
      after.add(news);
    }
    known[lane] = after;
  }
}

void WarpClock::synchronizeWarp() {
  warpHorizon = ++now;
  learn(kAllLanes, learned(kAllLanes));
}

void WarpClock::observe(int lane, const Knowledge &news) {
  isInformed |= !news.isEmpty();
  observed[lane].add(news);
}

void WarpClock::fence(LaneMask lanes) {
  isInformed = true;
  for (int lane : LanesOf{lanes}) {
    known[lane].add(std::exchange(observed[lane], {}));
    atLastFence[lane] = publish(laneBit(lane));
  }
}

} // namespace tw::sim
