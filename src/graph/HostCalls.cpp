#include "graph/HostCalls.h"

#include "graph/KernelDialect.h"
#include "graph/fusion/Outlining.h"

using namespace mlir;

namespace tw::graph {

func::FuncOp hostOf(ModuleOp outlined) {
  return outlined.lookupSymbol<func::FuncOp>(kHostFunction);
}

std::vector<HostCall> callsOf(ModuleOp outlined) {
  const SymbolTable kernels(outlined);
  std::vector<HostCall> calls;
  for (auto call : hostOf(outlined).getOps<func::CallOp>()) {
    auto function = kernels.lookup<func::FuncOp>(call.getCallee());
    kernel::WriteOp write = *function.getOps<kernel::WriteOp>().begin();
    const Value output = call.getOperand(cast<BlockArgument>(write.getBuffer()).getArgNumber());
    calls.push_back(
        {call, function, output,
         llvm::filter_to_vector(call.getOperands(), [&](Value it) { return it != output; })});
  }
  return calls;
}

} // namespace tw::graph
