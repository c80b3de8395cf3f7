// Where the tensors that lie in memory are: in arguments, results, constants and temporaries.
#pragma once

#include "graph/Program.h"
#include "graph/fusion/ChannelOrder.h"
#include "graph/fusion/Indices.h"

namespace tw::graph {

struct Placement {
  enum class Kind : uint8_t { Argument, Result, Constant, Temporary, Fault } kind;
  int index; // of the argument or result, or in the list of that kind in Placements
  Shape strides;
  int alignment = kVectorAlignment;
  SizeExpr offset;

  SizeExpr offsetOf(const Indices &indices) const;
};

class Placements {
public:
  /// Starts with the arguments and the constants.
  explicit Placements(const Program &program);

  static Placement ofResult(size_t index, const Parameter &result);
  /// Null if the tensor has none, so far.
  const Placement *find(mlir::Value tensor) const;
  /// False if the tensor has a place already.
  bool add(mlir::Value tensor, const Placement &placement);
  /// Gives `tensor` a temporary, unless it has its place.
  Placement store(mlir::Value tensor);
  /// Where a tensor can be read at any index. A view lies in the memory of what it views, which is
  /// stored if need be.
  Placement storeBehindViews(mlir::Value tensor);
  /// Stores a reshape. Gives the same bytes as a place for its origin.
  Placement storeReshaped(ReshapeOp reshape);
  Placement addFault(mlir::StringAttr message);

  std::vector<mlir::ElementsAttr> constants;
  std::vector<mlir::RankedTensorType> temporaries;
  std::vector<mlir::StringAttr> faults;

private:
  ChannelOrder order;
  llvm::DenseMap<mlir::Value, Placement> placements;
};

} // namespace tw::graph
