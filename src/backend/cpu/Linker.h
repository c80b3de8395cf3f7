#pragma once

#include "support/Error.h"

#include <span>
#include <string>

namespace tw::cpu {

/// Links an ELF object into a shared object that needs no other library, with lld in this process.
Result<std::string> linkSharedObject(std::string_view object,
                                     std::span<const std::string> options = {});
Result<std::string> linkSharedObject(std::span<const std::string_view> objects,
                                     std::span<const std::string> options = {});

} // namespace tw::cpu
