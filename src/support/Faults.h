#pragma once

#include "support/Error.h"

#include <span>

namespace tw {

/// Success if there are none. Otherwise the first, with the text of the others after its own.
inline Status allOf(std::span<const Error> faults) {
  if (faults.empty())
    return {};
  Error first = faults.front();
  std::string &end = first.notes.empty() ? first.message : first.notes.back();
  for (const Error &fault : faults.subspan(1))
    end += "\n" + fault.str();
  return Failure(std::move(first));
}

} // namespace tw
