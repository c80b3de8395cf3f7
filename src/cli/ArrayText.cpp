#include "cli/ArrayText.h"

namespace tw::cli {
namespace {

/// How many items an abbreviated dimension keeps at each end.
constexpr int64_t kEdgeItems = 3;

void appendToy(std::string &text, const HostArray &array, size_t dim, int64_t position) {
  if (dim == array.shape.size()) {
    fmt::format_to(std::back_inserter(text), "{:f} ", array.valueAt(position));
    return;
  }
  for (int64_t index = 0; index < array.shape[dim]; ++index) {
    appendToy(text, array, dim + 1, position * array.shape[dim] + index);
    if (dim + 1 < array.shape.size())
      text += '\n';
  }
}

std::string formatElement(const HostArray &array, int64_t position) {
  const double value = array.valueAt(position);
  switch (array.type) {
  case ElementType::Bool:
    return value != 0 ? "true" : "false";
  case ElementType::I64:
    return fmt::to_string(static_cast<const int64_t *>(array.view().data)[position]);
  case ElementType::U64:
    return fmt::to_string(static_cast<const uint64_t *>(array.view().data)[position]);
  case ElementType::F8E4M3:
  case ElementType::F8E5M2:
  case ElementType::F16:
  case ElementType::BF16:
    return fmt::format("{:.5g}", value);
  case ElementType::F32:
    return fmt::to_string(static_cast<float>(value));
  default:
    return fmt::to_string(value);
  }
}

void appendLists(std::string &text, const HostArray &array, bool abbreviate, size_t dim,
                 int64_t position) {
  if (dim == array.shape.size()) {
    text += formatElement(array, position);
    return;
  }
  const int64_t size = array.shape[dim];
  const std::string separator =
      dim + 1 == array.shape.size() ? ", " : ",\n" + std::string(dim + 1, ' ');
  text += '[';
  for (int64_t index = 0; index < size; ++index) {
    if (index > 0)
      text += separator;
    if (abbreviate && index == kEdgeItems && size > 2 * kEdgeItems) {
      text += "..." + separator;
      index = size - kEdgeItems;
    }
    appendLists(text, array, abbreviate, dim + 1, position * size + index);
  }
  text += ']';
}

} // namespace

std::string formatAsToy(const HostArray &array) {
  std::string text;
  appendToy(text, array, 0, 0);
  return text;
}

std::string formatAsLists(const HostArray &array, bool abbreviate) {
  if (array.count == 0)
    return "[]";
  std::string text;
  appendLists(text, array, abbreviate, 0, 0);
  return text;
}

} // namespace tw::cli
