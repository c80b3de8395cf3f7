// A schedule may ask for a matmul's operand to be computed in the matmul's own kernel.
#pragma once

#include "schedule/Schedule.h"

#include "mlir/IR/BuiltinOps.h"

#include <set>

namespace tw::graph {

/// The operands to fuse, by the number of their kernel. A schedule without a name is for the first
/// matmul.
std::map<size_t, std::set<Packed>> fusionsAskedFor(mlir::ModuleOp outlined,
                                                   const ScheduleSet &schedules);

/// Fails if another kernel still stores one of those operands.
Status checkFusions(mlir::ModuleOp outlined, const ScheduleSet &schedules);

} // namespace tw::graph
