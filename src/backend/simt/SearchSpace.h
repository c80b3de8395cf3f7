// What the tuner may try on a GPU: tiles, parts of a reduction, and the knobs that the default
// sets.
#pragma once

#include "backend/SearchSpace.h"
#include "backend/simt/Vendor.h"
#include "graph/Kernel.h"

namespace tw::simt {

using KnobValues = std::map<std::string, std::vector<int64_t>>;

/// `vendorKnobs` are varied in each schedule that sets any of them.
SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const Vendor &vendor, bool allowTf32,
                          const KnobValues &vendorKnobs);

} // namespace tw::simt
