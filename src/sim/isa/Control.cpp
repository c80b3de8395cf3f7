// Branches, calls and the ways in which a thread ends.
#include "sim/exec/Block.h"
#include "sim/isa/Opcodes.h"
#include "sim/ptx/Decoder.h"

#include <algorithm>

namespace tw::sim {
namespace {

void returnFromFunction(Warp &warp, LaneMask lanes) { warp.returnFromFunction(lanes); }

void decodeBra(Decoder &d) {
  d.take("uni");
  const uint32_t target = d.addTargets({&d.operand(0).token, d.operandCount() > 0});
  d.emit([=](Warp &warp, LaneMask lanes) { warp.branch(target, lanes); });
  d.endControlFlow();
}

void decodeBrx(Decoder &d) {
  d.require("idx");
  d.take("uni");
  const Slot choice = d.source(0, Type::B32);
  const auto list = d.builder.targetLists.find(d.operand(1).token.text);
  if (list == d.builder.targetLists.end())
    return d.reject("needs the label of an earlier .branchtargets");
  const size_t count = list->second.size();
  d.emit([=, first = d.addTargets(list->second)](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      const uint32_t index = warp.registers.row<uint32_t>(choice)[lane];
      if (index >= count)
        return warp.block.fault(warp, lane, "invalid branch",
                                {fmt::format("it chooses target {} of {}", index, count)});
      warp.branch(first + index, laneBit(lane));
    }
  });
  d.endControlFlow();
}

void emitFault(Decoder &d, const char *what) {
  d.emit([=](Warp &warp, LaneMask lanes) { warp.block.fault(warp, firstLane(lanes), what); });
  d.endControlFlow();
}

/// Where the caller keeps the values that the callee declares as `declared`.
std::vector<uint64_t> bindParameters(Decoder &d, std::span<const Operand> given,
                                     std::span<const Extent> declared) {
  std::vector<uint64_t> offsets;
  if (given.size() != declared.size())
    d.reject("passes {} values where the function declares {}", given.size(), declared.size());
  for (size_t index = 0; index < given.size() && !d.hasFailed(); ++index) {
    const Symbol *variable = d.symbol(given[index], Symbol::Kind::Variable);
    if (variable && variable->space == Space::Local && variable->size == declared[index].size)
      offsets.push_back(variable->value);
    else
      d.reject("needs a .param of {} bytes for '{}'", declared[index].size, declared[index].name);
  }
  return offsets;
}

void decodeCall(Decoder &d) {
  d.take("uni");
  const size_t nameIndex = d.operand(0).kind == Operand::Kind::List ? 1 : 0;
  const Symbol *symbol = d.symbol(d.operand(nameIndex), Symbol::Kind::Function);
  if (!symbol)
    return;
  const Function &callee = d.program.functions[symbol->value];
  if (callee.isKernel)
    return d.reject("cannot call the kernel '{}'", callee.name);
  const auto listAt = [&](size_t index) {
    return index < d.operandCount() ? d.operand(index).elements : std::vector<Operand>{};
  };
  Call call{&callee, bindParameters(d, listAt(nameIndex + 1), callee.parameters),
            bindParameters(d, listAt(0), callee.results)};
  if (callee.name == "__assertfail") // The driver supplies it.
    return emitFault(d, "failed assertion");

  std::vector<const Function *> &callees = d.builder.function.callees;
  if (std::ranges::find(callees, &callee) == callees.end())
    callees.push_back(&callee);
  d.emit([call = std::move(call)](Warp &warp, LaneMask lanes) { warp.call(call, lanes); });
}

void decodeRet(Decoder &d) {
  d.take("uni");
  d.emit(returnFromFunction);
  d.endControlFlow();
}

void decodeExit(Decoder &d) {
  d.emit([](Warp &warp, LaneMask lanes) { warp.exit(lanes); });
  d.endControlFlow();
}

void decodeNanosleep(Decoder &d) {
  d.source(0, d.type({Type::U32}));
  d.emit([](Warp &warp, LaneMask) { warp.poll(); });
}

/// Launches never overlap here, so there is nothing to wait for.
void decodeGridDependency(Decoder &d) { d.requireOneOf({"wait", "launch_dependents"}); }

} // namespace

Step implicitReturn(int line) {
  return {.action = returnFromFunction, .line = line, .fallsThrough = false};
}

Opcodes controlOpcodes() {
  return {{"bra", decodeBra},
          {"brx", decodeBrx},
          {"call", decodeCall},
          {"ret", decodeRet},
          {"exit", decodeExit},
          {"trap", [](Decoder &d) { emitFault(d, "trap"); }},
          {"brkpt", [](Decoder &d) { emitFault(d, "breakpoint"); }},
          {"nanosleep", decodeNanosleep},
          {"griddepcontrol", decodeGridDependency}};
}

} // namespace tw::sim
