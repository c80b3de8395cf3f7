// What a host function takes and gives.
//
//   func.func @f(%x: memref<?x4xf32>, %alpha: f32, %n: index) -> memref<?xf32>
//
// takes an array of shape (x_0, 4), a number, and an integer that gives the symbol n its value.
#pragma once

#include "compiler/handwritten/HostState.h"

namespace tw::handwritten {

/// The arguments come first, and in order. `dims` and `knownDims` are as for planHostFunction.
Status addArgument(mlir::BlockArgument argument, const std::map<std::string, int64_t> &dims,
                   std::set<std::string> &knownDims, HostState &state);

/// A buffer of its own with what `value`, a memref or a scalar, holds now.
Result<View> snapshotOf(mlir::Value value, mlir::Location location, HostState &state);
/// The result takes the place of `view`, which is a whole buffer of the workspace.
Status addResult(std::string name, const View &view, HostState &state);
/// Likewise, with a copy only where one is needed.
Status addReturned(std::string name, mlir::Value value, HostState &state);

} // namespace tw::handwritten
