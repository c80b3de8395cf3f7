#pragma once

#include "graph/fusion/Placements.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tw::graph {

/// The host function, which makes each buffer when a kernel first needs it.
class Host {
public:
  Host(const Program &program, const Placements &placements, mlir::ModuleOp module);

  mlir::Value argument(unsigned index) { return function.getArgument(index); }
  mlir::Value bufferOf(const Placement &placement);
  mlir::Value temporary(mlir::RankedTensorType type);
  /// The kernel loses the parameters that it does not use.
  void call(mlir::func::FuncOp kernel, mlir::ValueRange operands);

private:
  const Placements &placements;
  mlir::ImplicitLocOpBuilder builder;
  mlir::func::FuncOp function;
  unsigned argumentCount;
  std::map<std::pair<Placement::Kind, int>, mlir::Value> buffers;
};

} // namespace tw::graph
