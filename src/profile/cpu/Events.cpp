#include "profile/cpu/Events.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>

#include <algorithm>

namespace tw::profile {
namespace {

struct CommonEvent {
  const char *name;
  uint32_t type;
  uint32_t config;
  const char *description;
};

constexpr uint32_t kHardware = PERF_TYPE_HARDWARE;
constexpr uint32_t kSoftware = PERF_TYPE_SOFTWARE;

constexpr std::array<CommonEvent, 17> kCommonEvents{{
    {"cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES, "Cycles of the cores"},
    {"instructions", kHardware, PERF_COUNT_HW_INSTRUCTIONS, "Instructions retired"},
    {"ref-cycles", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES, "Cycles of a clock that never scales"},
    {"cache-references", kHardware, PERF_COUNT_HW_CACHE_REFERENCES, "Accesses of the last cache"},
    {"cache-misses", kHardware, PERF_COUNT_HW_CACHE_MISSES, "Misses of the last cache"},
    {"branches", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Branches retired"},
    {"branch-misses", kHardware, PERF_COUNT_HW_BRANCH_MISSES, "Branches mispredicted"},
    {"stalled-cycles-frontend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
     "Cycles in which nothing was issued"},
    {"stalled-cycles-backend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
     "Cycles in which nothing could retire"},
    {"task-clock", kSoftware, PERF_COUNT_SW_TASK_CLOCK, "Nanoseconds that the threads ran"},
    {"clocks", kSoftware, PERF_COUNT_SW_TASK_CLOCK, "The same as task-clock"},
    {"cpu-clock", kSoftware, PERF_COUNT_SW_CPU_CLOCK, "The same, by each core's timer"},
    {"page-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS, "Page faults"},
    {"minor-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults that read no disk"},
    {"major-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "Page faults that read a disk"},
    {"context-switches", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES, "Times a thread left a core"},
    {"cpu-migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS, "Times a thread changed cores"},
}};

struct Libpfm {
  decltype(&pfm_get_os_event_encoding) encode;
  decltype(&pfm_get_pmu_info) pmuInfo;
  decltype(&pfm_get_event_next) nextEvent;
  decltype(&pfm_get_event_info) eventInfo;
  decltype(&pfm_get_event_attr_info) attributeInfo;
  decltype(&pfm_strerror) errorText;
};

/// Null if it is not installed.
const Libpfm *libpfm() {
  static const std::optional<Libpfm> opened = []() -> std::optional<Libpfm> {
    void *const library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
#define TW_SYMBOL(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
    if (library == nullptr || TW_SYMBOL(pfm_initialize)() != PFM_SUCCESS)
      return std::nullopt;
    return Libpfm{TW_SYMBOL(pfm_get_os_event_encoding), TW_SYMBOL(pfm_get_pmu_info),
                  TW_SYMBOL(pfm_get_event_next),        TW_SYMBOL(pfm_get_event_info),
                  TW_SYMBOL(pfm_get_event_attr_info),   TW_SYMBOL(pfm_strerror)};
#undef TW_SYMBOL
  }();
  return opened ? &*opened : nullptr;
}

Result<perf_event_attr> encode(const std::string &name) {
  perf_event_attr event{};
  const auto *common = std::ranges::find(kCommonEvents, name, &CommonEvent::name);
  if (common != kCommonEvents.end()) {
    event.type = common->type;
    event.config = common->config;
    event.exclude_kernel = event.exclude_hv = 1;
    return event;
  }
  if (libpfm() == nullptr)
    return fail(ErrorKind::Device, "it is not a common event, and libpfm4 is not installed")
        .note("install it, as with `apt install libpfm4`");
  pfm_perf_encode_arg_t request{.attr = &event, .size = sizeof request};
  if (const int code = libpfm()->encode(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &request);
      code != PFM_SUCCESS)
    return fail(ErrorKind::Input, "{}", libpfm()->errorText(code));
  return event;
}

/// Counted for user code alone, such an event would always be zero.
bool happensInLinux(const perf_event_attr &event) {
  return event.type == PERF_TYPE_TRACEPOINT ||
         (event.type == kSoftware && (event.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                      event.config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                      event.config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/// One entry for each of its unit masks, or one in all.
void addEvent(int index, std::vector<CounterInfo> &events) {
  pfm_event_info_t event{.size = sizeof event};
  if (libpfm()->eventInfo(index, PFM_OS_NONE, &event) != PFM_SUCCESS ||
      std::string_view(event.name).starts_with("PERF_COUNT_")) // which have shorter names too
    return;
  const size_t before = events.size();
  for (int attribute = 0; attribute < event.nattrs; ++attribute)
    if (pfm_event_attr_info_t mask{.size = sizeof mask};
        libpfm()->attributeInfo(index, attribute, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
        mask.type == PFM_ATTR_UMASK)
      events.push_back({fmt::format("{}:{}", event.name, mask.name), mask.desc});
  if (events.size() == before)
    events.push_back({event.name, event.desc});
}

} // namespace

Result<perf_event_attr> findEvent(const std::string &name) {
  TW_TRY(perf_event_attr event, encode(name));
  event.size = sizeof event;
  if (happensInLinux(event))
    event.exclude_kernel = 0;
  return event;
}

std::vector<CounterInfo> commonEvents() {
  std::vector<CounterInfo> events;
  events.reserve(kCommonEvents.size());
  for (const CommonEvent &event : kCommonEvents)
    events.push_back({event.name, event.description});
  return events;
}

std::vector<CounterInfo> modelEvents() {
  std::vector<CounterInfo> events;
  for (int unit = 0; libpfm() != nullptr && unit < PFM_PMU_MAX; ++unit)
    if (pfm_pmu_info_t info{.size = sizeof info};
        libpfm()->pmuInfo(static_cast<pfm_pmu_t>(unit), &info) == PFM_SUCCESS && info.is_present &&
        info.type != PFM_PMU_TYPE_UNCORE) // whose counts belong to no thread
      for (int index = info.first_event; index != -1; index = libpfm()->nextEvent(index))
        addEvent(index, events);
  std::erase_if(events, [](const CounterInfo &event) {
    return std::ranges::any_of(kCommonEvents, [&](const CommonEvent &common) {
      return strcasecmp(common.name, event.name.c_str()) == 0;
    });
  });
  return events;
}

} // namespace tw::profile
