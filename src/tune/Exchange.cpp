#include "tune/Exchange.h"

#include "compiler/GeneratorVersion.h"
#include "support/Text.h"
#include "support/Units.h"
#include "tune/Report.h"

#include <algorithm>

namespace tw::tune {
namespace {

bool isStale(const Winner &winner) { return !winner.key.generator.starts_with(generatorVersion()); }

Result<RecordSet> allRecords() {
  const std::filesystem::path path = Records::standardPath();
  if (std::error_code unknown; !std::filesystem::exists(path, unknown) && !unknown)
    return RecordSet();
  TW_TRY(const Records records, Records::open(path, Records::Access::Read));
  return records.all();
}

std::string countOf(const RecordSet &records) {
  const auto counted = [](size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return counted(records.winners.size(), "kernel") + " and " +
         counted(records.trials.size(), "trial");
}

} // namespace

Result<std::string> listRecords() {
  TW_TRY(const RecordSet records, allRecords());
  std::string text;
  for (const Winner &it : records.winners)
    text += fmt::format("{} on {}{}{}: {} -> {}{}\n", printable(it.label), printable(it.key.target),
                        it.key.options.empty() ? "" : " ", printable(it.key.options),
                        formatSeconds(it.defaultSeconds),
                        it.beatsDefault() ? formatSeconds(it.seconds) : "the default",
                        isStale(it) ? " (unused: from another version of Tilewright)" : "");
  return text + fmt::format("{} in {}\n", countOf(records), Records::standardPath().string());
}

Result<std::string> exportRecords() {
  return allRecords().map([](const RecordSet &records) { return toJson(records); });
}

Result<std::string> importRecords(std::string_view json, const std::string &fileName) {
  TW_TRY(const RecordSet given, parseRecords(json, fileName));
  TW_TRY(Records records, Records::open(Records::standardPath(), Records::Access::Write));
  TW_CHECK(records.merge(given));
  std::string line = "imported " + countOf(given);
  if (const auto stale = std::ranges::count_if(given.winners, isStale); stale > 0)
    line += fmt::format(
        "; {} of the kernels will not be used, being from another version of Tilewright", stale);
  return line + "\n";
}

} // namespace tw::tune
