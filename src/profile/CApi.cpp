#include "runtime/CApi.h"

#include "profile/Profile.h"

using namespace tw;
using namespace tw::capi;
using namespace tw::profile;

struct TwProfile {
  Report report;
  std::vector<TwKernelProfile> kernels;
  std::vector<TwCounter> counters;
  std::vector<std::string> sources;   // that the kernels point into
  std::array<std::string, 4> reports; // by TwReportFormat
};

namespace {

TwKernelProfile describe(const KernelReport &kernel, const std::string &source) {
  const std::optional<Resources> &used = kernel.resources;
  return {.name = kernel.name.c_str(),
          .source = source.c_str(),
          .seconds = kernel.times.median,
          .lower_quartile = kernel.times.lowerQuartile,
          .upper_quartile = kernel.times.upperQuartile,
          .flops = kernel.flops,
          .bytes = kernel.bytes,
          .roofline_share = kernel.share(),
          .bound = kernel.bound(),
          .registers = used ? used->registers : kUnknown,
          .shared_bytes = used ? used->sharedBytes : kUnknown,
          .occupancy = used ? used->occupancy : kUnknown,
          .counters = kernel.counters.data()};
}

std::unique_ptr<TwProfile> describe(Report found) {
  auto profile = std::make_unique<TwProfile>();
  const Report &report = profile->report = std::move(found);
  profile->sources.reserve(report.kernels.size()); // so that the pointers last
  for (const KernelReport &kernel : report.kernels)
    profile->kernels.push_back(describe(kernel, profile->sources.emplace_back(kernel.source())));
  for (const auto &[name, obstacle] : report.counters)
    profile->counters.push_back({name.c_str(), obstacle ? obstacle->reason.c_str() : nullptr,
                                 obstacle ? obstacle->remedy.c_str() : nullptr});
  profile->reports = {toTable(report), toJson(report), toSvg(report), toTrace(report)};
  return profile;
}

Result<Options> optionsOf(const TwProfileOptions &given) {
  Options options{.where = {.stream = given.stream}};
  if (given.seconds != 0)
    options.seconds = given.seconds;
  for (size_t index = 0; index < given.counter_count; ++index) {
    if (given.counters == nullptr || given.counters[index] == nullptr)
      return fail(ErrorKind::Input, "a counter's name is NULL");
    options.counters.emplace_back(given.counters[index]);
  }
  return options;
}

} // namespace

TwStatus tw_function_profile(const TwFunction *function, const DLTensor *arguments,
                             size_t argumentCount, const TwProfileOptions *given,
                             TwProfile **profile) {
  return guarded(function && profile, [&]() -> Status {
    *profile = nullptr;
    Views views;
    TW_TRY(const auto argumentViews, views.of(arguments, argumentCount));
    TW_TRY(Options options, optionsOf(given != nullptr ? *given : TwProfileOptions{}));
    TW_TRY(options.where.arraysOnDevice, areOnDevice(*function, {arguments, argumentCount}, {}));
    TW_TRY(Report report, tw::profile::profile(*function->executable, argumentViews, options));
    *profile = describe(std::move(report)).release();
    return {};
  });
}

void tw_profile_free(TwProfile *profile) { delete profile; }

const TwKernelProfile *tw_profile_kernels(const TwProfile *profile, size_t *count) {
  *count = profile != nullptr ? profile->kernels.size() : 0;
  return profile != nullptr ? profile->kernels.data() : nullptr;
}

const TwCounter *tw_profile_counters(const TwProfile *profile, size_t *count) {
  *count = profile != nullptr ? profile->counters.size() : 0;
  return profile != nullptr ? profile->counters.data() : nullptr;
}

const char *tw_profile_report(const TwProfile *profile, TwReportFormat format) {
  if (profile == nullptr || static_cast<size_t>(format) >= profile->reports.size())
    return nullptr;
  return profile->reports[format].c_str();
}

TwStatus tw_function_list_counters(const TwFunction *function, TwCounterVisitor visit,
                                   void *context) {
  return guarded(function && visit, [&]() -> Status {
    TW_TRY(const auto counters, listCounters(function->executable->device()));
    for (const CounterInfo &counter : counters)
      visit(context, counter.name.c_str(), counter.description.c_str());
    return {};
  });
}
