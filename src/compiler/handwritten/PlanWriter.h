// A host plan, whose kernels have been adapted, in the module format.
#pragma once

#include "compiler/handwritten/HostPlan.h"

namespace tw::handwritten {

struct WrittenPlan {
  /// With a tied result for each memref argument that a kernel may write.
  Signature signature;
  /// It has a step for each launch. The target and the launches' binaries are left to the caller.
  format::VariantT variant;
};

WrittenPlan writePlan(HostPlan plan);

} // namespace tw::handwritten
