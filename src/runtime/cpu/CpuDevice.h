#pragma once

#include "runtime/Device.h"

namespace tw::runtime {

Result<Device *> openCpuDevice();

} // namespace tw::runtime
