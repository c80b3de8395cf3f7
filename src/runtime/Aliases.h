// A hand-written kernel sees its own writes through each argument that is the same array. In
// f(x, x), staging gives the two arguments memory of their own, so one has to borrow the other's.
#pragma once

#include "runtime/Staging.h"

namespace tw::runtime {

/// Two slots that kernels must find at one address. `owner` is a result that is updated in place.
struct Alias {
  size_t borrower;
  size_t owner;
};
using Aliases = std::pmr::vector<Alias>;

/// Takes a call whose strides are bound, and that still holds the caller's arrays. An argument that
/// overlaps a written one in any other way is an error.
Result<Aliases> findAliases(Call &call);

/// Calls `run` while each borrower has its owner's address, and then fills those that are results.
template <typename Run>
Status withSharedArrays(Call &call, const Aliases &aliases, ArrayMemory &memory, Run run) {
  std::pmr::vector<ArrayView> own(call.memory());
  for (const auto [borrower, owner] : aliases)
    own.push_back(std::exchange(call.slots[borrower].array, call.slots[owner].array));
  TW_CHECK(run());
  for (size_t index = 0; index < aliases.size(); ++index) {
    const auto [borrower, owner] = aliases[index];
    call.slots[borrower].array = own[index];
    if (borrower >= call.signature.arguments.size())
      TW_CHECK(memory.copy(own[index], call.slots[owner].array));
  }
  return {};
}

} // namespace tw::runtime
