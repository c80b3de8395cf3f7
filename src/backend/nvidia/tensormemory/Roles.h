// A warpgroup matmul (see warpgroup/Kernel.h) whose sums lie in tensor memory. Multiplying is a
// third role there, and the sums have a ring of their own, with two stages:
//
//   producer    --- operands --->    issuer (one thread)    --- sums --->    consumers
//   fills a stage                    for each program:                       for each program:
//                                      wait until a stage of sums is empty     wait until it is
//                                      full for each stage of operands:             load it to
//                                      registers
//                                        wait until it is full; multiply       say that it is empty
//                                                                              the epilogue; store
//
// The issuer never waits for its products: the tensor cores themselves say that a stage of operands
// is empty, and that one of sums is full. So one program's products run during another's epilogue.
#pragma once

#include "backend/nvidia/warpgroup/Roles.h"

namespace tw::nvidia {

std::unique_ptr<Roles> createTensorMemoryRoles(const WarpgroupPlan &plan, const NvidiaChip &chip);

} // namespace tw::nvidia
