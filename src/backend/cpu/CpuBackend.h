#pragma once

#include "backend/Backend.h"

namespace tw::cpu {

std::unique_ptr<Backend> createBackend(const CpuChip &chip, const BackendOptions &options);

} // namespace tw::cpu
