#pragma once

namespace tw {

/// A digest of the sources that shape a kernel's code. The build defines it.
const char *generatorVersion();

} // namespace tw
