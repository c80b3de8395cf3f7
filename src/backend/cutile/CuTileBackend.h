// The back end that leaves layouts and instructions to NVIDIA's compiler:
//
//   tile IR -> Translation.h -> Module.h -> bytecode -> Tileiras.h -> cubin
#pragma once

#include "backend/Backend.h"

namespace tw::cutile {

Result<std::unique_ptr<Backend>> createBackend(const NvidiaChip &chip,
                                               const BackendOptions &options);

} // namespace tw::cutile
