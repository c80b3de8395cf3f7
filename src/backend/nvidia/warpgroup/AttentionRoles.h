// Attention as a warpgroup kernel. The producer fetches a program's queries, and then tile after
// tile of keys, masks and values. Each warpgroup of consumers has 64 queries. It multiplies the
// values of one tile late, so that the tensor cores have work while it takes the next softmax:
//
//   scores 0;  softmax 0
//   for each further tile j:
//     start scores j;  start sums += weights (j - 1) x values (j - 1)
//     wait for the scores;  softmax j                      <- the second product runs meanwhile
//     wait for the sums;  correct them;  round weights j
//   sums += the last weights x values
//
// Two warpgroups take turns to start their products, so one multiplies during the other's softmax.
// The softmax, its masks and the epilogue are whatever the tile function says, lowered by simt.
#pragma once

#include "backend/nvidia/warpgroup/AttentionPlan.h"
#include "backend/nvidia/warpgroup/Frame.h"

namespace tw::nvidia {

std::unique_ptr<Frame> createAttentionRoles(const AttentionPlan &plan, const NvidiaChip &chip);

} // namespace tw::nvidia
