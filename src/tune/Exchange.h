// Shows the user's tuning records, and carries them to and from files.
#pragma once

#include "support/Error.h"

#include <string>

namespace tw::tune {

/// A line for each winner.
Result<std::string> listRecords();
/// All of them, as JSON.
Result<std::string> exportRecords();
/// Adds those of an exported file, or else none. Gives a line that says how many there were.
Result<std::string> importRecords(std::string_view json, const std::string &fileName);

} // namespace tw::tune
