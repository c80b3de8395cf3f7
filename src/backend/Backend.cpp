#include "backend/Backend.h"

#include "backend/cpu/CpuBackend.h"

namespace tw {

Result<std::unique_ptr<Backend>> createBackend(const Target &target, const BackendOptions &options) {
  if (target.backend == BackendKind::Cpu)
    return cpu::createBackend(*target.cpu, options);
  return fail(ErrorKind::Unsupported, "this build cannot compile for {}", target.str());
}

} // namespace tw
