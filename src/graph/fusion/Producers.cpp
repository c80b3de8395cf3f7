#include "graph/fusion/Producers.h"

#include "graph/Diagnostics.h"
#include "graph/HostCalls.h"
#include "graph/Kernel.h"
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
  const std::vector<HostCall> calls = callsOf(outlined);
  for (const auto &[name, schedule] : schedules) {
    const std::set<Packed> operands = fusedOperands(schedule.nest);
    for (auto [position, step] : llvm::enumerate(calls)) {
      if (operands.empty() || (!name.empty() && func::FuncOp(step.kernel).getName() != name))
        continue;
      if (const auto dot = kernel::Kernel(step.kernel).contraction()) {
        requests.push_back({position, step.call, *dot, operands});
        break;
      }
    }
  }
  return requests;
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
      if (llvm::any_of(callsOf(outlined), [&](const HostCall &it) { return it.output == buffer; }))
        return fail(ErrorKind::Schedule,
                    "in the schedule of {}: the producer of {} cannot be fused",
                    request.call.getCallee().str(), nameOf(operand))
            .at(sourceLocationOf(request.call.getLoc()))
            .note("it must be elementwise, have no other user, and not be padded afterwards");
    }
  return {};
}

} // namespace tw::graph
