// The names of the events that perf_event_open counts. Those that every processor has are known
// here; the others come from libpfm4, which is opened when it is first needed.
#pragma once

#include "profile/Counters.h"

#include <perfmon/perf_event.h>

namespace tw::profile {

/// An error of the kind Input means that there is no such event.
Result<perf_event_attr> findEvent(const std::string &name);

std::vector<CounterInfo> commonEvents();
/// Those that libpfm4 knows for this processor. None without libpfm4.
std::vector<CounterInfo> modelEvents();

} // namespace tw::profile
