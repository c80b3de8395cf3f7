// Reads JSON that people may have edited, with errors that say where.
#pragma once

#include "schedule/Schedule.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace tw {

struct RecordKey;

/// What we write keeps its keys in order. What we read may have too many to search one by one.
using Json = nlohmann::ordered_json;
using ParsedJson = nlohmann::json;

/// A JSON value that knows its path, for messages.
class JsonNode {
public:
  JsonNode(const ParsedJson &json, std::string path) : json(json), path(std::move(path)) {}

  Failure expected(std::string_view what) const {
    return fail(ErrorKind::Schedule, "{} must be {}", path.empty() ? "a schedule" : path, what);
  }

  /// Refuses other keys, so that a misspelt one is not passed over.
  Status isObjectOf(std::initializer_list<std::string_view> keys) const {
    if (!json.is_object())
      return expected("an object");
    for (const auto &[key, value] : json.items())
      if (std::ranges::find(keys, key) == keys.end())
        return (*this)[key].expected(fmt::format("one of: {}", fmt::join(keys, ", ")));
    return {};
  }

  bool has(const std::string &key) const { return json.contains(key); }
  JsonNode operator[](const std::string &key) const {
    static const ParsedJson missing;
    return {has(key) ? json[key] : missing, path.empty() ? key : path + "." + key};
  }

  /// A missing list is empty.
  Result<std::vector<JsonNode>> list() const {
    if (!json.is_array() && !json.is_null())
      return expected("a list");
    std::vector<JsonNode> items;
    for (const ParsedJson &item : json)
      items.emplace_back(item, fmt::format("{}[{}]", path, items.size()));
    return items;
  }

  template <typename T>
  Result<T> as(std::optional<T> otherwise = std::nullopt) const {
    if (json.is_null() && otherwise)
      return *otherwise;
    if constexpr (std::is_same_v<T, bool>)
      return json.is_boolean() ? Result<T>(json.get<T>()) : expected("true or false");
    else if constexpr (std::is_integral_v<T>)
      return isInteger() ? Result<T>(json.get<T>()) : expected("an integer");
    else if constexpr (std::is_floating_point_v<T>)
      return json.is_number() ? Result<T>(json.get<T>()) : expected("a number");
    else
      return json.is_string() ? Result<T>(json.get<T>()) : expected("a string");
  }

  const ParsedJson &json;

private:
  bool isInteger() const {
    return json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
  }

  std::string path;
};

Result<ParsedJson> parseJson(std::string_view text, const std::string &fileName);
Result<Schedule> decodeSchedule(const JsonNode &node);
Json encodeKey(const RecordKey &key);

} // namespace tw
