#pragma once

#include "sim/ptx/Program.h"

namespace tw::sim {

/// Fills in a program from its `text`, in one pass: each instruction is decoded as it is read.
Status parse(Program &program);

} // namespace tw::sim
