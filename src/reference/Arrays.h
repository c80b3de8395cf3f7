#pragma once

#include "support/ElementType.h"

#include <cstddef>

namespace tw::reference {

/// Whether an element holds what poison() writes.
bool isPoison(const std::byte *element, ElementType type);

} // namespace tw::reference
