#include "backend/Backend.h"

#include "backend/cpu/CpuBackend.h"
#include "backend/nvidia/NvidiaBackend.h"

namespace tw {

Result<std::unique_ptr<Backend>> createBackend(const Target &target,
                                               const BackendOptions &options) {
  if (target.backend == BackendKind::Cpu)
    return cpu::createBackend(*target.cpu, options);
  return nvidia::createBackend(target, options);
}

} // namespace tw
