#pragma once

#include "cli/HostArray.h"

#include <string>

namespace tw::cli {

/// As Toy's `print`: "%f " for each element, and a newline after each iteration of every dimension
/// but the last.
std::string formatAsToy(const HostArray &array);

/// As nested lists, with enough digits to read each element back. `abbreviate` leaves out the
/// middle of each long dimension.
///
///   [[1, 2.5],
///    [3, 4]]
std::string formatAsLists(const HostArray &array, bool abbreviate);

} // namespace tw::cli
