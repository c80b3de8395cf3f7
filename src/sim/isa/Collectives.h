#pragma once

#include "sim/exec/Warp.h"
#include "sim/ptx/Decoder.h"

namespace tw::sim {

void emitCollective(Decoder &d, Collective collective);
/// Takes `.sync.aligned`, and emits an action that runs once all 32 lanes are at this instruction.
void emitForWholeWarp(Decoder &d, std::function<void(Warp &)> action);

} // namespace tw::sim
