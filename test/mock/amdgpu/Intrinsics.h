// What the amdgcn intrinsics do. Nothing here is shared with the compiler.
#pragma once

#include "Block.h"

#include <optional>

namespace tw::amdgpu {

/// `name` follows "llvm.amdgcn.", and may end in the suffixes of its types.
std::optional<Operation> operationFor(std::string_view name, std::string_view chip);
std::optional<Operation> matrixOperationFor(std::string_view name, std::string_view chip);

} // namespace tw::amdgpu
