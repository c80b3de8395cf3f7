// The part of the verifier that each vendor implements.
#pragma once

#include "target/Target.h"

#include <functional>
#include <memory>

namespace mlir {
class Operation;
}

namespace tw {

/// Given one of the vendor's targets, says what it lacks, such as "nvvm.stmatrix needs sm_90 or
/// later". Empty if it lacks nothing. Asking every target finds those that would do.
using Need = std::function<std::string(const Target &)>;

class TargetVerifier {
public:
  virtual ~TargetVerifier() = default;

  /// What `op` asks of a target. It is called for every op, functions included, and the needs may
  /// refer to the op and to the verifier.
  virtual std::vector<Need> needsOf(mlir::Operation *op) = 0;
  /// Whether the vendor's table has an entry for ops of this name.
  virtual bool knows(std::string_view opName) const = 0;
};

namespace nvidia {
std::unique_ptr<TargetVerifier> createVerifier();
}
namespace amd {
std::unique_ptr<TargetVerifier> createVerifier();
}
namespace intel {
std::unique_ptr<TargetVerifier> createVerifier();
}

} // namespace tw
