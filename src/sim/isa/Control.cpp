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

std::vector<Extent> bindParameters(Decoder &d, size_t index) {
  std::vector<Extent> extents;
  if (index >= d.operandCount() || d.statement.operands[index].kind != Operand::Kind::List)
    return extents;
  for (const Operand &given : d.operand(index).elements) {
    const Symbol *variable = d.symbol(given, Symbol::Kind::Variable);
    if (variable && variable->space == Space::Local)
      extents.push_back({variable->value, variable->size});
    else
      d.reject("can pass only .param variables of its own");
  }
  return extents;
}

bool fits(const Call &call, const Function &function) {
  return !function.isKernel && haveSameSizes(call.arguments, function.parameters) &&
         haveSameSizes(call.results, function.results);
}

void emitDirectCall(Decoder &d, const Function &callee, const Call &call) {
  if (!fits(call, callee))
    return d.reject("does not fit the declaration of '{}' at line {}", callee.name, callee.line);
  // The driver supplies these two.
  if (callee.name == "__assertfail")
    return emitFault(d, "failed assertion");
  if (callee.name == "vprintf" && call.arguments.size() == 2 && call.results.size() == 1)
    return emitPrint(d, call.arguments[0].start, call.arguments[1].start, call.results[0].start);
  std::vector<const Function *> &callees = d.builder.function.callees;
  if (std::ranges::find(callees, &callee) == callees.end())
    callees.push_back(&callee);
  d.emit([&callee, call](Warp &warp, LaneMask lanes) { warp.call(callee, call, lanes); });
}

void emitIndirectCall(Decoder &d, Slot pointer, const Call &call) {
  d.builder.function.callsThroughPointers = true;
  d.emit([=, &functions = d.program.functions](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      const uint64_t index = warp.registers.row<Address>(pointer)[lane] - kFirstFunction;
      if (index >= functions.size() || !functions[index].isDefined || !fits(call, functions[index]))
        return warp.block.fault(warp, lane, "invalid call",
                                {"it points to no function of that signature"});
      warp.call(functions[index], call, laneBit(lane));
    }
  });
}

/// `call (results), callee, (arguments), prototype;` of which only the callee is always there.
void decodeCall(Decoder &d) {
  d.take("uni");
  const size_t calleeIndex = d.operand(0).kind == Operand::Kind::List ? 1 : 0;
  const Call call{bindParameters(d, calleeIndex + 1), bindParameters(d, 0)};
  const Symbol *symbol = d.builder.find(d.operand(calleeIndex).token.text);
  if (symbol && symbol->kind == Symbol::Kind::Function)
    return emitDirectCall(d, d.program.functions[symbol->value], call);
  emitIndirectCall(d, d.source(calleeIndex, Type::B64), call);
  d.operand(d.operandCount() - 1);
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
