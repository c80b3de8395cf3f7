#pragma once

namespace tw::cli {

/// The `tilewright` command. Gives its exit status: 0 when done, 1 when the input or the run is at
/// fault, and 2 for wrong usage.
int runCommandLine(int argc, char **argv);

} // namespace tw::cli
