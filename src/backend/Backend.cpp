#include "backend/Backend.h"

#include "backend/amd/AmdBackend.h"
#include "backend/cpu/CpuBackend.h"
#include "backend/cutile/CuTileBackend.h"
#include "backend/intel/IntelBackend.h"
#include "backend/nvidia/NvidiaBackend.h"

namespace tw {

Result<std::unique_ptr<Backend>> createBackend(const Target &target,
                                               const BackendOptions &options) {
  if (target.backend == BackendKind::Cpu)
    return cpu::createBackend(*target.cpu, options);
  if (target.backend == BackendKind::Cuda)
    return nvidia::createBackend(target, options);
  if (target.backend == BackendKind::CuTile)
    return cutile::createBackend(*target.nvidia, options);
  if (target.backend == BackendKind::Rocm)
    return amd::createBackend(target, options);
  return intel::createBackend(target, options);
}

} // namespace tw
