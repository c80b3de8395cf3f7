#include "compiler/MemoryPlan.h"

#include "compiler/Arena.h"

using namespace mlir;
using Kind = tw::format::OperandKind;

namespace tw {

format::OperandT operandOf(format::OperandKind kind, size_t index, const SizeExpr &size) {
  format::OperandT operand;
  operand.kind = kind;
  operand.index = static_cast<int>(index);
  operand.size = size.str();
  return operand;
}

MemoryPlan::MemoryPlan(func::FuncOp host, size_t argumentCount, const Shape &privateBytes) {
  for (auto [index, argument] : llvm::enumerate(host.getArguments()))
    places[argument] = index < argumentCount ? operandOf(Kind::Argument, index, 0)
                                             : operandOf(Kind::Result, index - argumentCount, 0);
  for (auto fault : host.getOps<kernel::FaultOp>()) {
    places[fault] = operandOf(Kind::Fault, faults.size(), 0);
    faults.push_back(fault.getMessage().str());
  }
  planWorkspace(host, privateBytes);
}

void MemoryPlan::planWorkspace(func::FuncOp host, const Shape &privateBytes) {
  std::vector<Tenant> tenants;
  DenseMap<Value, size_t> tenantOfTemporary;
  std::map<size_t, size_t> tenantOfCall;
  for (auto [number, call] : llvm::enumerate(host.getOps<func::CallOp>())) {
    const int step = static_cast<int>(number);
    for (const Value operand : call.getOperands())
      if (auto temporary = operand.getDefiningOp<kernel::TemporaryOp>()) {
        if (tenantOfTemporary.try_emplace(operand, tenants.size()).second)
          tenants.push_back({bytesOf(temporary), step});
        tenants[tenantOfTemporary[operand]].last = step;
      }
    if (privateBytes[number] != 0) {
      tenantOfCall[number] = tenants.size();
      tenants.push_back({privateBytes[number], step, step});
    }
  }

  const Arena arena = planArena(tenants);
  for (const auto &[temporary, tenant] : tenantOfTemporary)
    places[temporary] = operandOf(Kind::Workspace, 0, arena.offsets[tenant]);
  for (const auto &[call, tenant] : tenantOfCall)
    privatePlaces[call] = operandOf(Kind::Workspace, 0, arena.offsets[tenant]);
  workspaceBytes = arena.bytes;
}

format::OperandT MemoryPlan::placeOf(Value buffer,
                                     const std::optional<tile::ConstantLayout> &layout) {
  auto constant = buffer.getDefiningOp<kernel::ConstantOp>();
  if (!constant)
    return places.at(buffer);
  const int64_t end = constants.empty() ? 0 : constants.back().offset + constants.back().bytes();
  const auto [stored, isNew] =
      offsets[constant.getData()].try_emplace(layout, roundUp(end, runtime::kBufferAlignment));
  if (isNew)
    constants.push_back({constant.getData(), layout, stored->second});
  return operandOf(Kind::Constant, 0, stored->second);
}

void MemoryPlan::moveInto(format::VariantT &variant, ModuleDraft &module) && {
  module.setConstants(variant, std::move(constants));
  variant.faults = std::move(faults);
  variant.workspace_bytes = workspaceBytes.str();
}

SizeExpr bytesOf(kernel::TemporaryOp temporary) {
  return elementCount(temporary.getShape().getSizes()) *
         graph::storageBytes(temporary.getType().getElementType());
}

} // namespace tw
