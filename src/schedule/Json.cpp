#include "schedule/JsonNode.h"
#include "schedule/Operands.h"

namespace tw {
namespace {

constexpr int kVersion = 1;
constexpr int kMaxDepth = 64;

/// One loop on each line, since people edit these files.
void print(std::string &text, const Json &json, int indent) {
  const bool isLoop = json.contains("step");
  if (!json.is_structured() || json.empty() || isLoop) {
    text += json.dump();
    return;
  }
  const char *separator = json.is_array() ? "[" : "{";
  for (const auto &[key, value] : json.items()) {
    text += fmt::format("{}\n{:{}}", std::exchange(separator, ","), "", indent + 2);
    if (json.is_object())
      text += Json(key).dump() + ": ";
    print(text, value, indent + 2);
  }
  text += fmt::format("\n{:{}}{}", "", indent, json.is_array() ? ']' : '}');
}

std::string printed(const Json &json) {
  std::string text;
  print(text, json, 0);
  return text + "\n";
}

Json encode(const Loop &loop) {
  Json json{{"axis", loop.axis}, {"step", loop.step}};
  if (loop.parallel)
    json["parallel"] = true;
  if (loop.unroll != 1)
    json["unroll"] = loop.unroll;
  for (const Packed operand : loop.pack)
    json["pack"].push_back(nameOf(operand));
  for (const Packed operand : loop.fuse)
    json["fuse"].push_back(nameOf(operand));
  if (loop.buffer)
    json["buffer"] = true;
  if (loop.shares != 0)
    json["shares"] = loop.shares;
  if (loop.unit != 1)
    json["unit"] = loop.unit;
  if (loop.prefetch)
    json["prefetch"] = true;
  return json;
}

Json encode(const Nest &nest, Json json = Json::object()) {
  json["loops"] = Json::array();
  for (const Loop &loop : nest.loops)
    json["loops"].push_back(encode(loop));
  if (!nest.segments.empty())
    json["split"] = nest.splitAxis;
  for (const Segment &segment : nest.segments)
    json["segments"].push_back(
        encode(segment.nest, segment.end ? Json{{"end", *segment.end}} : Json::object()));
  return json;
}

Json encode(const Schedule &schedule) {
  Json json = encode(schedule.nest);
  if (!schedule.vectorAxis.empty())
    json["vector_axis"] = schedule.vectorAxis;
  if (!schedule.knobs.empty())
    json["knobs"] = schedule.knobs;
  return json;
}

Result<std::vector<Packed>> decodeOperands(const JsonNode &node) {
  std::vector<Packed> operands;
  TW_TRY(const auto items, node.list());
  for (const JsonNode &item : items) {
    const auto *name = std::ranges::find(kPackedNames, item.as<std::string>().value_or(""));
    if (name == kPackedNames.end())
      return item.expected(R"("lhs", "rhs", "padded" or "transposed")");
    operands.push_back(static_cast<Packed>(name - kPackedNames.begin()));
  }
  return operands;
}

Result<Loop> decodeLoop(const JsonNode &node) {
  TW_CHECK(node.isObjectOf({"axis", "step", "parallel", "unroll", "pack", "fuse", "buffer",
                            "shares", "unit", "prefetch"}));
  Loop loop;
  TW_TRY(loop.axis, node["axis"].as<std::string>());
  TW_TRY(loop.step, node["step"].as<int64_t>(1));
  TW_TRY(loop.parallel, node["parallel"].as<bool>(false));
  TW_TRY(loop.unroll, node["unroll"].as<int64_t>(1));
  TW_TRY(loop.buffer, node["buffer"].as<bool>(false));
  TW_TRY(loop.shares, node["shares"].as<int64_t>(0));
  TW_TRY(loop.unit, node["unit"].as<int64_t>(1));
  TW_TRY(loop.prefetch, node["prefetch"].as<bool>(false));
  TW_TRY(loop.pack, decodeOperands(node["pack"]));
  TW_TRY(loop.fuse, decodeOperands(node["fuse"]));
  return loop;
}

Result<Nest> decodeNest(const JsonNode &node) {
  Nest nest;
  TW_TRY(const auto loops, node["loops"].list());
  for (const JsonNode &loop : loops) {
    TW_TRY(nest.loops.emplace_back(), decodeLoop(loop));
  }
  if (node.has("split") || node.has("segments")) {
    TW_TRY(nest.splitAxis, node["split"].as<std::string>());
  }
  TW_TRY(const auto segments, node["segments"].list());
  for (const JsonNode &item : segments) {
    TW_CHECK(item.isObjectOf({"end", "loops", "split", "segments"}));
    Segment &segment = nest.segments.emplace_back();
    if (!item["end"].json.is_null()) {
      TW_TRY(segment.end, item["end"].as<int64_t>());
    }
    TW_TRY(segment.nest, decodeNest(item));
  }
  return nest;
}

/// Takes the version out of a file's contents. Without one, it is 1.
Status takeVersion(ParsedJson &root) {
  TW_TRY(const int64_t version, JsonNode(root, "")["version"].as<int64_t>(1));
  if (version < 1 || version > kVersion)
    return fail(ErrorKind::Schedule,
                "the schedule has format version {}, and this Tilewright reads up to {}", version,
                kVersion)
        .note("upgrade Tilewright, or start again from `--emit schedule`");
  if (root.is_object())
    root.erase("version");
  return {};
}

Result<ScheduleSet> decodeSet(const JsonNode &root) {
  ScheduleSet schedules;
  if (!root.json.is_object() || root.has("loops") || root.has("split")) {
    TW_TRY(schedules[""], decodeSchedule(root));
    return schedules;
  }
  for (const auto &[name, value] : root.json.items()) {
    TW_TRY(schedules[name], decodeSchedule(root[name]));
  }
  return schedules;
}

/// The library's own hook for this takes time that grows with the square of a list's length.
std::optional<size_t> findDeepNesting(std::string_view text) {
  int64_t depth = 0;
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    isInString ^= letter == '"';
    if (isInString)
      at += letter == '\\' ? 1 : 0;
    else if (letter == ']' || letter == '}')
      --depth;
    else if ((letter == '[' || letter == '{') && ++depth > kMaxDepth)
      return at;
  }
  return std::nullopt;
}

SourceLocation locationOf(std::string_view text, size_t position, const std::string &file) {
  const std::string_view before = text.substr(0, position == 0 ? 0 : position - 1);
  return {file, static_cast<int>(std::ranges::count(before, '\n')) + 1,
          static_cast<int>(before.size() - before.rfind('\n'))};
}

} // namespace

std::string toJson(const Schedule &schedule) { return printed(encode(schedule)); }

std::string toJson(const ScheduleSet &schedules) {
  Json json = {{"version", kVersion}};
  for (const auto &[name, schedule] : schedules)
    json[name] = encode(schedule);
  return printed(json);
}

Result<Schedule> decodeSchedule(const JsonNode &node) {
  TW_CHECK(node.isObjectOf({"loops", "split", "segments", "vector_axis", "knobs"}));
  Schedule schedule;
  TW_TRY(schedule.nest, decodeNest(node));
  TW_TRY(schedule.vectorAxis, node["vector_axis"].as<std::string>(""));
  const JsonNode knobs = node["knobs"];
  if (!knobs.json.is_object() && !knobs.json.is_null())
    return knobs.expected("an object");
  for (const auto &[name, value] : knobs.json.items()) {
    TW_TRY(schedule.knobs[name], knobs[name].as<int64_t>());
  }
  return schedule;
}

Result<ParsedJson> parseJson(std::string_view text, const std::string &fileName) {
  if (const std::optional<size_t> position = findDeepNesting(text))
    return fail(ErrorKind::Schedule, "JSON may nest {} levels deep", kMaxDepth)
        .at(locationOf(text, *position + 1, fileName));
  try {
    return ParsedJson::parse(text);
  } catch (const Json::parse_error &error) {
    const std::string_view message = error.what();
    return fail(ErrorKind::Schedule, "this is not JSON: {}", message.substr(message.find(": ") + 2))
        .at(locationOf(text, error.byte, fileName));
  } catch (const Json::exception &error) {
    return fail(ErrorKind::Schedule, "{}", error.what()).at({fileName});
  }
}

Result<ScheduleSet> parseSchedules(std::string_view text, const std::string &fileName) {
  TW_TRY(ParsedJson json, parseJson(text, fileName));
  Result<ScheduleSet> schedules = takeVersion(json).and_then([&] { return decodeSet({json, ""}); });
  if (!schedules)
    return Failure(schedules.error()).at({fileName});
  return schedules;
}

} // namespace tw
