#include "graph/fusion/Producers.h"

#include "graph/Diagnostics.h"
#include "graph/Kernel.h"
#include "graph/fusion/Outlining.h"
#include "schedule/Operands.h"

using namespace mlir;

namespace tw::graph {
namespace {

struct Request {
  size_t position;
  func::CallOp call;
  kernel::Contraction dot;
  std::set<Packed> operands;
};

std::vector<Request> requestsIn(ModuleOp outlined, const ScheduleSet &schedules) {
  std::vector<Request> requests;
  auto calls = outlined.lookupSymbol<func::FuncOp>(kHostFunction).getOps<func::CallOp>();
  for (const auto &[name, schedule] : schedules) {
    const std::set<Packed> operands = fusedOperands(schedule.nest);
    for (auto [position, call] : llvm::enumerate(calls)) {
      if (operands.empty() || (!name.empty() && call.getCallee() != name))
        continue;
      if (const auto dot =
              kernel::Kernel(outlined.lookupSymbol<func::FuncOp>(call.getCallee())).contraction()) {
        requests.push_back({position, call, *dot, operands});
        break;
      }
    }
  }
  return requests;
}

bool isWritten(Value buffer, ModuleOp outlined) {
  return llvm::any_of(buffer.getUses(), [&](OpOperand &use) {
    auto callee =
        outlined.lookupSymbol<func::FuncOp>(cast<func::CallOp>(use.getOwner()).getCallee());
    return llvm::any_of(callee.getArgument(use.getOperandNumber()).getUsers(),
                        llvm::IsaPred<kernel::WriteOp>);
  });
}

} // namespace

std::map<size_t, std::set<Packed>> fusionsAskedFor(ModuleOp outlined,
                                                   const ScheduleSet &schedules) {
  std::map<size_t, std::set<Packed>> fusions;
  for (const Request &request : requestsIn(outlined, schedules))
    fusions[request.position] = request.operands;
  return fusions;
}

Status checkFusions(ModuleOp outlined, const ScheduleSet &schedules) {
  for (Request &request : requestsIn(outlined, schedules))
    for (const Packed operand : request.operands) {
      kernel::ReadOp read = operand == Packed::Lhs ? request.dot.lhs : request.dot.rhs;
      if (!read)
        continue;
      const Value buffer =
          request.call.getOperand(cast<BlockArgument>(read.getBuffer()).getArgNumber());
      if (isWritten(buffer, outlined))
        return fail(ErrorKind::Schedule,
                    "in the schedule of {}: the producer of {} cannot be fused",
                    request.call.getCallee().str(), nameOf(operand))
            .at(sourceLocationOf(request.call.getLoc()))
            .note("it must be elementwise, have no other user, and not be padded afterwards");
    }
  return {};
}

} // namespace tw::graph
