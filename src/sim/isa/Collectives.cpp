// Shuffles, votes, reductions and barriers. Of these only barriers order memory.
#include "sim/isa/Collectives.h"

#include "sim/exec/Block.h"
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;

/// For an instruction with `.sync` and a member mask as its last operand.
void emitWithMembers(Decoder &d, std::vector<Slot> results, std::vector<Slot> inputs,
                     size_t membersIndex, decltype(Collective::complete) complete) {
  d.require("sync");
  emitCollective(d, {d.statement.opcode.text, d.source(membersIndex, B32), std::move(inputs),
                     std::move(results), std::move(complete)});
}

/// Calls `use(group)` for each set of lanes that named each other.
template <typename Use>
void forEachGroup(const Meeting &meeting, Use use) {
  for (LaneMask rest = meeting.lanes; rest;) {
    const LaneMask group = rest & meeting.members[firstLane(rest)];
    use(group);
    rest &= ~group;
  }
}

/// Gives each lane `valueOf(its group)`.
template <typename ValueOf>
Row<uint32_t> perGroup(const Meeting &meeting, ValueOf valueOf) {
  Row<uint32_t> values{};
  forEachGroup(meeting, [&](LaneMask group) {
    const uint32_t value = valueOf(group);
    for (int lane : LanesOf{group})
      values[lane] = value;
  });
  return values;
}

void decodeShuffle(Decoder &d) {
  enum Mode : uint8_t { Up, Down, Butterfly, Index };
  const auto mode = Mode(d.requireOneOf({"up", "down", "bfly", "idx"}));
  d.type({B32});
  const auto [result, inRange] = d.resultAndPredicate(0, B32);
  const auto complete = [=](Warp &, const Meeting &meeting) {
    const Row<uint32_t> values = meeting.input<uint32_t>(0);
    const Row<uint32_t> choices = meeting.input<uint32_t>(1);
    const Row<uint32_t> limits = meeting.input<uint32_t>(2);
    Row<uint32_t> taken;
    Row<uint32_t> isValid;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int choice = int(choices[lane] % kLanes);
      const int segment = int(limits[lane] >> 8) % kLanes;
      const int bound = (lane & segment) | (int(limits[lane] % kLanes) & ~segment);
      const int source = mode == Up          ? lane - choice
                         : mode == Down      ? lane + choice
                         : mode == Butterfly ? lane ^ choice
                                             : (lane & segment) | (choice & ~segment);
      isValid[lane] = mode == Up ? source >= bound : source <= bound;
      const int from = isValid[lane] ? source : lane;
      // What a lane that takes no part gives is undefined: poison.
      taken[lane] = meeting.lanes & meeting.members[lane] & laneBit(from) ? values[from] : ~0U;
    }
    meeting.setResult(0, taken);
    meeting.setResult(1, isValid);
  };
  emitWithMembers(d, {result, inRange}, {d.source(1, B32), d.source(2, B32), d.source(3, B32)}, 4,
                  complete);
}

void decodeVote(Decoder &d) {
  enum Mode : uint8_t { All, Any, Uniform, Ballot };
  const auto mode = Mode(d.requireOneOf({"all", "any", "uni", "ballot"}));
  const Type type = d.type({mode == Ballot ? B32 : Pred});
  emitWithMembers(
      d, {d.result(0, type)}, {d.source(1, Pred)}, 2, [=](Warp &, const Meeting &meeting) {
        const LaneMask votes = maskOf(meeting.input<uint32_t>(0));
        meeting.setResult(0, perGroup(meeting, [=](LaneMask group) -> uint32_t {
                            const LaneMask ayes = votes & group;
                            if (mode == Ballot)
                              return ayes;
                            return mode == Any ? ayes != 0
                                               : ayes == group || (mode == Uniform && !ayes);
                          }));
      });
}

void decodeMatch(Decoder &d) {
  const bool needsAll = d.requireOneOf({"any", "all"}) == 1;
  const Type type = d.type({B32, B64});
  Slot value = d.source(1, type);
  if (type == B32)
    value = evaluate(d, {value}, [](uint32_t x) { return uint64_t{x}; });
  const auto [result, allMatch] = d.resultAndPredicate(0, B32);
  emitWithMembers(d, {result, allMatch}, {value}, 2, [=](Warp &, const Meeting &meeting) {
    const Row<uint64_t> values = meeting.input<uint64_t>(0);
    Row<uint32_t> matches{};
    Row<uint32_t> isUniform{};
    for (int lane : LanesOf{meeting.lanes}) {
      const LaneMask group = meeting.lanes & meeting.members[lane];
      for (int other : LanesOf{group})
        matches[lane] |= values[other] == values[lane] ? laneBit(other) : 0;
      isUniform[lane] = matches[lane] == group;
      if (needsAll && !isUniform[lane])
        matches[lane] = 0;
    }
    meeting.setResult(0, matches);
    meeting.setResult(1, isUniform);
  });
}

std::function<uint32_t(uint32_t, uint32_t)> takeCombiner(Decoder &d, Type type) {
  if (type == B32) {
    const int logic = d.requireOneOf({"and", "or", "xor"});
    return [=](uint32_t a, uint32_t b) { return logic == 0 ? a & b : logic == 1 ? a | b : a ^ b; };
  }
  if (type != F32 && d.take("add"))
    return std::plus<>();
  const bool isMax = d.requireOneOf({"min", "max"}) == 1;
  if (type == F32)
    return [=, keepsNan = d.take("NaN")](uint32_t a, uint32_t b) {
      return toEntry(extremum(fromEntry<float>(a), fromEntry<float>(b), isMax, keepsNan));
    };
  return [=, signBit = type == S32 ? 1U << 31 : 0](uint32_t a, uint32_t b) {
    return ((a ^ signBit) < (b ^ signBit)) == isMax ? b : a;
  };
}

void decodeRedux(Decoder &d) {
  const Type type = d.type({U32, S32, B32, F32});
  Slot value = d.source(1, type);
  if (type == F32 && d.take("abs"))
    value = evaluate(d, {value}, [](float x) { return std::abs(x); });
  const auto complete = [combine = takeCombiner(d, type)](Warp &, const Meeting &meeting) {
    const Row<uint32_t> values = meeting.input<uint32_t>(0);
    meeting.setResult(0, perGroup(meeting, [&](LaneMask group) {
                        uint32_t total = values[firstLane(group)];
                        for (int lane : LanesOf{group & (group - 1)})
                          total = combine(total, values[lane]);
                        return total;
                      }));
  };
  emitWithMembers(d, {d.result(0, type)}, {value}, 2, complete);
}

void decodeElect(Decoder &d) {
  const auto [leader, isLeader] = d.resultAndPredicate(0, B32);
  emitWithMembers(d, {leader, isLeader}, {}, 1, [](Warp &, const Meeting &meeting) {
    Row<uint32_t> values = perGroup(meeting, firstLane);
    meeting.setResult(0, values);
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      values[lane] = values[lane] == lane;
    meeting.setResult(1, values);
  });
}

void decodeActivemask(Decoder &d) {
  d.emit([result = d.result(0, d.type({B32}))](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes})
      warp.registers.row<uint32_t>(result)[lane] = lanes;
  });
}

//===--- Barriers ---===//

void decodeWarpBarrier(Decoder &d) {
  emitWithMembers(d, {}, {}, 0, [](Warp &warp, const Meeting &meeting) {
    forEachGroup(meeting, [&](LaneMask group) {
      if (group == warp.live)
        warp.clock.synchronizeWarp();
      else
        warp.clock.synchronizeLanes(group);
    });
  });
}

void emitBarrierResult(Decoder &d) {
  enum Mode : uint8_t { Count, All, Any };
  const auto mode = Mode(d.requireOneOf({"popc", "and", "or"}));
  d.emit(
      [=, result = d.result(0, d.type({mode == Count ? U32 : Pred}))](Warp &warp, LaneMask lanes) {
        const uint32_t votes = warp.barrierVotes;
        for (int lane : LanesOf{lanes})
          warp.registers.row<uint32_t>(result)[lane] = mode == Count ? votes
                                                       : mode == All ? votes == warp.barrierThreads
                                                                     : votes > 0;
      });
}

void decodeBlockBarrier(Decoder &d, bool isAligned) {
  enum Mode : uint8_t { Sync, Arrive, Reduce };
  d.take("cta");
  const auto mode = Mode(d.requireOneOf({"sync", "arrive", "red"}));
  const size_t idIndex = mode == Reduce ? 1 : 0;
  const bool hasCount = mode == Arrive || d.operandCount() > (mode == Reduce ? 3 : 1);
  const Slot zero = d.constant(0, B32);
  const auto complete = [=](Warp &warp, const Meeting &meeting) {
    const int lane = firstLane(meeting.lanes);
    const LaneMask votes = maskOf(meeting.input<uint32_t>(2)) & meeting.lanes;
    warp.block.arrive(warp, {meeting.input<uint32_t>(0)[lane], meeting.input<uint32_t>(1)[lane],
                             mode != Arrive, uint32_t(std::popcount(votes))});
  };
  emitCollective(d,
                 {.family = isAligned ? "" : d.statement.opcode.text,
                  .inputs = {d.source(idIndex, B32), hasCount ? d.source(idIndex + 1, B32) : zero,
                             mode == Reduce ? d.source(hasCount ? 3 : 2, Pred) : zero},
                  .complete = complete});
  if (mode == Reduce)
    emitBarrierResult(d);
}

void decodeBar(Decoder &d) {
  if (d.take("warp"))
    decodeWarpBarrier(d);
  else
    decodeBlockBarrier(d, true);
}

void decodeBarrier(Decoder &d) {
  if (d.take("cluster"))
    decodeClusterBarrier(d);
  else
    decodeBlockBarrier(d, d.take("aligned"));
}

} // namespace

void emitCollective(Decoder &d, Collective collective) {
  d.emit([collective = std::move(collective)](Warp &warp, LaneMask lanes) {
    warp.meet(collective, lanes);
  });
}

void emitForWholeWarp(Decoder &d, std::function<void(Warp &)> action) {
  d.require("sync");
  d.take("aligned");
  emitCollective(
      d, {.complete = [action = std::move(action)](Warp &warp, const Meeting &meeting) {
        if (meeting.lanes == kAllLanes)
          return action(warp);
        warp.block.fault(
            warp, firstLane(meeting.lanes), "incomplete warp",
            {fmt::format("it needs all 32 lanes, but only {:#010x} are left", meeting.lanes)});
      }});
}

Opcodes collectiveOpcodes() {
  return {{"shfl", decodeShuffle}, {"vote", decodeVote},      {"match", decodeMatch},
          {"redux", decodeRedux},  {"elect", decodeElect},    {"activemask", decodeActivemask},
          {"bar", decodeBar},      {"barrier", decodeBarrier}};
}

} // namespace tw::sim
