#include "support/Places.h"

#include <map>

namespace tw {
namespace {

constexpr std::string_view kBeforeName = "node '";
constexpr std::string_view kAfterName = "' (";

} // namespace

SourceLocation placeOfNode(std::string_view name, std::string_view type, int number) {
  return {fmt::format("{}{}{}{})", kBeforeName, name, kAfterName, type), number};
}

bool isNode(const SourceLocation &place) {
  return place.file.starts_with(kBeforeName) && place.file.ends_with(')');
}

std::string formatPlace(const SourceLocation &place) {
  if (place.line <= 0 || isNode(place))
    return place.file;
  return fmt::format("{}:{}:{}", place.file, place.line, place.column);
}

std::vector<std::string> nodeNamesOf(std::span<const SourceLocation> places) {
  std::map<int, std::string> byNumber;
  for (const SourceLocation &place : places)
    if (isNode(place))
      byNumber[place.line] =
          place.file.substr(kBeforeName.size(), place.file.rfind(kAfterName) - kBeforeName.size());
  std::vector<std::string> names;
  names.reserve(byNumber.size());
  for (auto &[number, name] : byNumber)
    names.push_back(std::move(name));
  return names;
}

std::string abbreviateNodes(std::span<const std::string> names) {
  return names.size() == 1 ? names.front() : fmt::format("{} +{}", names.front(), names.size() - 1);
}

} // namespace tw
