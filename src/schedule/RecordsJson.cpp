#include "schedule/JsonNode.h"
#include "schedule/Records.h"

namespace tw {
namespace {

constexpr std::string_view kFormat = "tilewright tuning records";

Json encode(const RecordKey &key, const std::string &schedule, const Json &rest) {
  Json json = encodeKey(key);
  json.update(rest);
  json["schedule"] = Json::parse(schedule, nullptr, /*allow_exceptions=*/false);
  return json;
}

Json encode(const Winner &winner) {
  return encode(winner.key, winner.schedule,
                {{"label", winner.label},
                 {"seconds", winner.seconds},
                 {"default_seconds", winner.defaultSeconds},
                 {"trials", winner.trials}});
}

Json encode(const Trial &trial) {
  return encode(trial.key, trial.schedule,
                {{"outcome", nameOf(trial.outcome)},
                 {"seconds", hasTime(trial.outcome) ? Json(trial.seconds) : Json()},
                 {"detail", trial.detail}});
}

/// One record on each line.
template <typename Record>
std::string linesOf(const std::vector<Record> &records) {
  std::string text;
  for (const Record &record : records)
    text += (text.empty() ? "\n    " : ",\n    ") +
            encode(record).dump(-1, ' ', false, Json::error_handler_t::replace);
  return text;
}

Status decode(const JsonNode &node, RecordKey &key, std::string &schedule) {
  TW_TRY(key.kernel, node["kernel"].as<std::string>());
  TW_TRY(key.symbols, node["symbols"].as<std::string>());
  TW_TRY(key.target, node["target"].as<std::string>());
  TW_TRY(key.options, node["options"].as<std::string>());
  TW_TRY(key.generator, node["generator"].as<std::string>());
  TW_TRY(const Schedule decoded, decodeSchedule(node["schedule"]));
  schedule = toJson(decoded);
  return {};
}

Result<double> decodeTime(const JsonNode &node) {
  const double seconds = node.as<double>().value_or(0);
  return seconds > 0 ? Result<double>(seconds) : node.expected("a number above 0");
}

Status decode(const JsonNode &node, Winner &winner) {
  TW_CHECK(node.isObjectOf({"kernel", "symbols", "target", "options", "generator", "schedule",
                            "label", "seconds", "default_seconds", "trials"}));
  TW_TRY(winner.label, node["label"].as<std::string>());
  TW_TRY(winner.seconds, decodeTime(node["seconds"]));
  TW_TRY(winner.defaultSeconds, decodeTime(node["default_seconds"]));
  TW_TRY(winner.trials, node["trials"].as<int64_t>());
  return decode(node, winner.key, winner.schedule);
}

Status decode(const JsonNode &node, Trial &trial) {
  TW_CHECK(node.isObjectOf({"kernel", "symbols", "target", "options", "generator", "schedule",
                            "outcome", "seconds", "detail"}));
  const auto outcome = parseOutcome(node["outcome"].as<std::string>().value_or(""));
  if (!outcome || outcome == Outcome::Simulated)
    return node["outcome"].expected("timed, slow, refused, crashed, hung or wrong");
  trial.outcome = *outcome;
  if (hasTime(trial.outcome)) {
    TW_TRY(trial.seconds, decodeTime(node["seconds"]));
  }
  TW_TRY(trial.detail, node["detail"].as<std::string>(""));
  return decode(node, trial.key, trial.schedule);
}

template <typename Record>
Status decodeAll(const JsonNode &list, std::vector<Record> &records) {
  TW_TRY(const auto nodes, list.list());
  for (const JsonNode &node : nodes)
    TW_CHECK(decode(node, records.emplace_back()));
  return {};
}

Result<RecordSet> decodeRecords(const ParsedJson &json) {
  const JsonNode root(json, "");
  if (root["format"].as<std::string>().value_or("") != kFormat)
    return fail(ErrorKind::Input, "this is not a file of tuning records")
        .note("`tilewright records --export FILE` writes one");
  TW_TRY(const int64_t version, root["version"].as<int64_t>());
  if (version < 1 || version > kRecordsVersion)
    return fail(ErrorKind::Unsupported,
                "the tuning records have format version {}, and this Tilewright reads 1 to {}",
                version, kRecordsVersion)
        .note("upgrade Tilewright");
  TW_CHECK(root.isObjectOf({"format", "version", "winners", "trials"}));
  RecordSet records;
  TW_CHECK(decodeAll(root["winners"], records.winners));
  TW_CHECK(decodeAll(root["trials"], records.trials));
  return records;
}

} // namespace

Json encodeKey(const RecordKey &key) {
  return {{"kernel", key.kernel},
          {"symbols", key.symbols},
          {"target", key.target},
          {"options", key.options},
          {"generator", key.generator}};
}

std::string toJson(const RecordSet &records) {
  return fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n"
                     "  \"winners\": [{}\n  ],\n  \"trials\": [{}\n  ]\n}}\n",
                     kFormat, kRecordsVersion, linesOf(records.winners), linesOf(records.trials));
}

Result<RecordSet> parseRecords(std::string_view json, const std::string &fileName) {
  Result<RecordSet> records = parseJson(json, fileName).and_then(decodeRecords);
  if (records)
    return records;
  if (records.error().kind == ErrorKind::Schedule)
    records.error().kind = ErrorKind::Input;
  return Failure(records.error()).at({fileName});
}

} // namespace tw
