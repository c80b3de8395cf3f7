// Schedules as XTC's users write them: a dictionary of loops, from the outermost in.
//
//   {"m", "n", "r", "m#4" = {"unroll"}, "n#16" = {"vectorize"}}
//
// "m" is an axis's outermost loop, "m#4" a loop that covers 4 of its elements, and "m[0:40]" a
// segment with a dictionary of its own. A key gives a loop's extent, where a Loop has its step, and
// the vectorized loops are what a Schedule calls the tile. So the above is
//
//   {axis m, step 4}  {axis n, step 16}  {axis r, step 1}  {axis m, step 1, unroll 4}
#pragma once

#include "schedule/Schedule.h"

namespace tw {

/// A key and its value, as they were written. Entries keep their order.
struct Entry {
  enum class Kind : uint8_t { Flag, Number, Dictionary, Other };

  std::string key;
  SourceLocation location;
  Kind kind = Kind::Flag;
  int64_t number = 0;
  std::vector<Entry> entries;
};

enum class Spelling : uint8_t {
  Attribute,  // loop.schedule
  Dictionary, // Python's, which also has buffer, pack and fuse
  Primitives, // the same, but each segment lists the loop over its own axis
};

/// `names` stand for the first axes of `space`. A fault is reported at the key that causes it.
Result<Schedule> followDescription(const Entry &description, Spelling spelling,
                                   const std::vector<std::string> &names,
                                   const IterationSpace &space);

/// The loops, indented, with a line for each tile.
std::string toLoopNest(const Schedule &schedule, const IterationSpace &space);

} // namespace tw
