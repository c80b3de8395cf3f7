// Lets a vendor emit the frame of a kernel and its dots in a way of its own, and leave all else,
// such as a matmul's epilogue, to the ordinary lowering. Loads and stores then keep their tiles'
// layouts, so that they need neither shared memory nor barriers.
#pragma once

#include "backend/simt/Access.h"
#include "backend/simt/SharedMemory.h"

namespace tw::simt {

class Takeover {
public:
  /// The ordinary lowering, whose builder stands in the new function.
  struct Host : Values {
    const Thread &thread;
    SharedMemory &shared;
    std::function<Status(mlir::Operation *)> lower;
    std::function<void(mlir::Value, Pieces)> define;
  };

  virtual ~Takeover() = default;

  virtual Layout layoutOf(tile::DotOp dot) const = 0;
  /// Emits all of the function but its return.
  virtual Status lowerFunction(mlir::Block &body, const Host &host) = 0;
  /// Is asked first about each op. False leaves it to the host.
  virtual bool lower(mlir::Operation *op) = 0;
};

} // namespace tw::simt
