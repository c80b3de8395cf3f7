// MLIR and LLVM abort, or fault, on some input that no verifier of theirs refuses.
#pragma once

#include "support/Error.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tw {

/// Runs `action`, and makes such an end an error with LLVM's own words. The action's stack is then
/// abandoned: what it owns leaks, and nothing outside may point into it.
Status survive(llvm::function_ref<void()> action);

} // namespace tw
