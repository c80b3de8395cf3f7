// A back end ignores the knobs of the others, so none of them could tell a misspelled one.
#pragma once

#include "schedule/Schedule.h"

namespace tw {

/// Refuses a knob that no back end reads.
Status checkKnobNames(const Schedule &schedule);

} // namespace tw
