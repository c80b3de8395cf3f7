#include "compiler/MemoryPlan.h"

#include "graph/KernelDialect.h"
#include "runtime/Module.h"

using namespace mlir;

namespace tw {
namespace {

using runtime::kBufferAlignment;

/// A part of the workspace, and the temporaries that take turns in it.
struct Slot {
  SizeExpr bytes;
  SmallVector<Value> tenants;
  Operation *busyUntil;
};

/// The free slot that has to grow least. Symbolic sizes share one only if they differ by a
/// constant.
Slot *bestFit(std::vector<Slot> &slots, kernel::TemporaryOp temporary, const SizeExpr &bytes) {
  Slot *best = nullptr;
  int64_t leastGap = INT64_MAX;
  for (Slot &slot : slots) {
    const int64_t gap = std::abs((slot.bytes - bytes).constant().value_or(INT64_MAX));
    if (gap < leastGap && slot.busyUntil->isBeforeInBlock(temporary)) {
      best = &slot;
      leastGap = gap;
    }
  }
  return best;
}

std::vector<Slot> assignSlots(func::FuncOp host) {
  std::vector<Slot> slots;
  for (auto temporary : host.getOps<kernel::TemporaryOp>()) {
    const SizeExpr bytes = elementCount(temporary.getShape().getSizes()) *
                           graph::storageBytes(temporary.getType().getElementType());
    Slot *slot = bestFit(slots, temporary, bytes);
    if (slot == nullptr)
      slot = &slots.emplace_back(Slot{bytes});
    slot->bytes = max(slot->bytes, bytes);
    slot->tenants.push_back(temporary);
    slot->busyUntil = temporary;
    for (Operation *user : temporary->getUsers())
      if (slot->busyUntil->isBeforeInBlock(user))
        slot->busyUntil = user;
  }
  return slots;
}

} // namespace

format::OperandT operandOf(format::OperandKind kind, size_t index, const SizeExpr &offset) {
  format::OperandT operand;
  operand.kind = kind;
  operand.index = static_cast<int>(index);
  operand.size = offset.str();
  return operand;
}

MemoryPlan planMemory(func::FuncOp host, size_t argumentCount) {
  using Kind = format::OperandKind;
  MemoryPlan plan;
  for (auto [index, argument] : llvm::enumerate(host.getArguments()))
    plan.operands[argument] = index < argumentCount
                                  ? operandOf(Kind::Argument, index, 0)
                                  : operandOf(Kind::Result, index - argumentCount, 0);
  for (auto constant : host.getOps<kernel::ConstantOp>()) {
    plan.constants.resize(roundUp(std::ssize(plan.constants), kBufferAlignment));
    plan.operands[constant] = operandOf(Kind::Constant, 0, std::ssize(plan.constants));
    llvm::append_range(plan.constants, graph::bytesOfConstant(constant.getData()));
  }
  for (auto fault : host.getOps<kernel::FaultOp>()) {
    plan.operands[fault] = operandOf(Kind::Fault, plan.faults.size(), 0);
    plan.faults.push_back(fault.getMessage().str());
  }
  for (const Slot &slot : assignSlots(host)) {
    for (const Value tenant : slot.tenants)
      plan.operands[tenant] = operandOf(Kind::Workspace, 0, plan.workspaceBytes);
    plan.workspaceBytes =
        plan.workspaceBytes + ceilDiv(slot.bytes, kBufferAlignment) * kBufferAlignment;
  }
  return plan;
}

} // namespace tw
