#include "sim/isa/LentRegisters.h"

#include "sim/exec/Block.h"
#include "sim/isa/Opcodes.h"

#include <unordered_set>

namespace tw::sim {
namespace {

Loan &loanOf(Warp &warp, Slot slot) {
  constexpr size_t kRowBytes = sizeof(Row<uint32_t>);
  std::vector<Loan> &loans = warp.frame->loans;
  if (loans.empty())
    loans.resize(warp.frame->function->registerBytes / kRowBytes);
  return loans[slot / kRowBytes];
}

bool isRunning(const Warp &warp, const Loan &loan) {
  return warp.multiplier && loan.groups > warp.multiplier->groupsComplete;
}

void use(Warp &warp, int lane, Slot slot, bool isWrite) {
  Loan &loan = loanOf(warp, slot);
  if (!isWrite && !loan.holdsSums)
    return;
  if (isRunning(warp, loan) && !(isWrite && loan.isCopy))
    return warp.block.fault(
        warp, lane, "data race on a register",
        {fmt::format("it {} {} of the wgmma at {}", isWrite ? "overwrites" : "reads",
                     loan.holdsSums ? "a sum" : "a factor",
                     warp.block.describeLine(loan.lentAtLine)),
         "a wgmma owns its registers until a wgmma.wait_group has shown it to be complete"});
  loan = {.fencesAtUse = warp.multiplier ? warp.multiplier->fences : 0,
          .usedAtLine = warp.current->line};
}

/// The registers that one instruction names.
struct Naming {
  void check(Warp &warp, int lane) const {
    if (isMove && !reads.empty())
      return copy(warp, lane);
    for (const Slot slot : reads)
      use(warp, lane, slot, false);
    for (const Slot slot : writes)
      use(warp, lane, slot, true);
  }

  /// A move may also pack or unpack.
  void copy(Warp &warp, int lane) const {
    Loan source =
        loanOf(warp, std::ranges::max(reads, {}, [&](Slot s) { return loanOf(warp, s).groups; }));
    source.isCopy = true;
    for (const Slot slot : writes) {
      if (!isRunning(warp, source))
        use(warp, lane, slot, true);
      loanOf(warp, slot) = source;
    }
  }

  Step *step;
  bool isMove;
  std::vector<Slot> reads;
  std::vector<Slot> writes;
};

std::vector<Naming> namingsIn(FunctionBuilder &builder) {
  std::vector<Naming> namings;
  for (const Mention &mention : builder.mentions) {
    Step *step = &builder.function.steps[mention.step];
    if (namings.empty() || namings.back().step != step)
      namings.push_back({step, step->opcode == findOpcode("mov")});
    (mention.isWrite ? namings.back().writes : namings.back().reads).push_back(mention.slot);
  }
  return namings;
}

} // namespace

void watchLentRegisters(FunctionBuilder &builder) {
  if (builder.lentRegisters.empty())
    return;
  std::vector<Naming> namings = namingsIn(builder);
  std::unordered_set<Slot> watched(builder.lentRegisters.begin(), builder.lentRegisters.end());
  const auto isWatched = [&](Slot slot) { return watched.contains(slot); };
  for (size_t known = 0; std::exchange(known, watched.size()) != watched.size();)
    for (const Naming &naming : namings)
      if (naming.isMove && std::ranges::any_of(naming.reads, isWatched))
        watched.insert(naming.writes.begin(), naming.writes.end());

  for (Naming &naming : namings) {
    std::erase_if(naming.reads, std::not_fn(isWatched));
    std::erase_if(naming.writes, std::not_fn(isWatched));
    if (naming.reads.empty() && naming.writes.empty())
      continue;
    Action &action = naming.step->action;
    action = [naming, unchecked = std::move(action)](Warp &warp, LaneMask lanes) {
      naming.check(warp, firstLane(lanes));
      unchecked(warp, lanes);
    };
  }
}

void lendRegisters(Warp &warp, std::span<const Slot> slots, bool holdSums) {
  const Multiplier &multiplier = *warp.multiplier;
  for (const Slot slot : slots) {
    if (!holdSums && isRunning(warp, loanOf(warp, slot)))
      use(warp, 0, slot, false);
    Loan &loan = loanOf(warp, slot);
    if (loan.usedAtLine != 0 && loan.fencesAtUse == multiplier.fences &&
        multiplier.groupsAtFence != multiplier.actor.now)
      return warp.block.fault(warp, 0, "missing wgmma.fence",
                              {"since the last one, the warp has used one of these registers at " +
                               warp.block.describeLine(loan.usedAtLine)});
    loan = {multiplier.actor.now + 1, warp.current->line, holdSums};
  }
}

} // namespace tw::sim
