// Specialize: turn generic Toy functions into one function whose shapes are all known.
//
// Before:
//   toy.func private @twice(%x: tensor<*xf64>) { transpose(transpose(%x)) + %x }
//   toy.func @main() { print(generic_call @twice(%a : tensor<2x3xf64>)) }
// After:
//   toy.func @main() { print(%a + %a : tensor<2x3xf64>) }
//
// Inlining gives each call its own copy, and so its own shapes. gpu_funcs are inlined too, since
// fusion decides on the kernels. Functions that the entry never calls are dropped unchecked.
#pragma once

#include "frontend/toy/ToyDialect.h"
#include "support/Error.h"

namespace tw::toy {

/// Leaves only the entry in `module`, and gives it. By default that is `main`.
Result<FuncOp> specialize(mlir::ModuleOp module, std::string_view entry = {});

/// The dialect, and specialize() as --toy-specialize.
void registerPasses(mlir::DialectRegistry &registry);

} // namespace tw::toy
