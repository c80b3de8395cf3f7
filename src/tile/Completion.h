// Completes a schedule, so that the tiler has one case to know.
//
// Afterwards each leaf of the schedule has a loop for every axis, and so states its whole tile.
// That tile is within the back end's limit, and only loops that cannot race are parallel.
// The order in which each sum takes its terms does not change.
#pragma once

#include "tile/Tiling.h"

namespace tw::tile {

Schedule completeSchedule(Schedule schedule, const kernel::Kernel &kernel,
                          const TilingPolicy &policy);

/// The step of the last loop of an axis in a leaf of a completed schedule.
int64_t tileStep(const Nest &leaf, const Axis &axis);

/// Whether a leaf's contraction or inner dot is a tile.dot, and not elementwise accumulation.
bool formsDot(const Nest &leaf, const kernel::Kernel &kernel, int vectorAxis);

} // namespace tw::tile
