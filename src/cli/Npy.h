// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
//
// NumPy has no bf16. With ml_dtypes it saves one as "<V2", two opaque bytes, and so do we.
#pragma once

#include "cli/HostArray.h"
#include "support/Error.h"

#include <filesystem>

namespace tw::cli {

Result<HostArray> readNpy(const std::filesystem::path &path);
Status writeNpy(const std::filesystem::path &path, const HostArray &array);

} // namespace tw::cli
