#pragma once

#include "target/Target.h"

namespace tw {

struct MatrixInstruction {
  std::string_view name;
  std::vector<std::string_view> inputTypes;
};

/// A summary for people: the verifier knows each shape. Empty for a CPU.
std::vector<MatrixInstruction> matrixInstructionsOf(const Target &target);

} // namespace tw
