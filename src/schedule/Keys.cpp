#include "schedule/Keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace tw {
namespace {

constexpr int64_t kLargestNumber = int64_t{1} << 40;
constexpr size_t kMostKeys = 2048; // in one dictionary

Failure badSyntax(const Entry &entry) {
  return refuseAt(entry, "is not an axis, a tile or a segment")
      .note(R"(write "m", "m#16", "m[8:40]" or "m[:32:]")");
}

/// Nothing, if the text is empty.
Result<std::optional<int64_t>> numberIn(std::string_view text, const Entry &entry) {
  if (text.empty())
    return std::nullopt;
  int64_t number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end())
    return refuseAt(entry, "has '{}' where a number belongs", text);
  if (fault != std::errc() || number > kLargestNumber)
    return refuseAt(entry, "has a number beyond 2^40");
  return number;
}

Status readBounds(std::string_view text, Key &key) {
  std::vector<std::optional<int64_t>> bounds;
  for (const auto part : std::views::split(text, ':')) {
    TW_TRY(bounds.emplace_back(), numberIn({part.begin(), part.end()}, *key.entry));
    if (bounds.back().value_or(0) < 0)
      return refuseAt(*key.entry, "has a negative bound");
  }
  if (bounds.size() == 2)
    std::tie(key.begin, key.end) = std::pair(bounds[0], bounds[1]);
  else if (bounds.size() == 3 && !bounds[0] && bounds[1] && !bounds[2])
    key.length = bounds[1];
  else
    return badSyntax(*key.entry);
  return {};
}

Status readUnroll(const Entry &annotation, Key &key) {
  const bool isTile = key.kind == Key::Kind::Tile;
  if (annotation.kind == Entry::Kind::Flag && !isTile)
    return refuseAt(annotation, "needs a factor, since '{}' is not a tile", key.entry->key);
  if (annotation.kind != Entry::Kind::Flag && annotation.kind != Entry::Kind::Number)
    return refuseAt(annotation, "takes an integer");
  key.loop.unroll = annotation.kind == Entry::Kind::Flag ? key.extent : annotation.number;
  if (key.loop.unroll < 1)
    return refuseAt(annotation, "has the factor {}, which is below 1", key.loop.unroll);
  if (isTile && key.loop.unroll > key.extent)
    return refuseAt(annotation, "has the factor {}, but '{}' covers only {} elements",
                    key.loop.unroll, key.entry->key, key.extent);
  return {};
}

Status readOperand(const Entry &annotation, std::vector<Packed> &operands) {
  if (annotation.kind != Entry::Kind::Number || annotation.number < 0 || annotation.number > 1)
    return refuseAt(annotation, "takes the index of a matmul's input: 0 or 1");
  operands.push_back(annotation.number == 0 ? Packed::Lhs : Packed::Rhs);
  return {};
}

Status readAnnotations(Key &key, Spelling spelling) {
  const bool isPython = spelling != Spelling::Attribute;
  bool isPartial = false;
  bool isFull = false;
  std::map<std::string_view, bool *> flags{{"vectorize", &key.isVector},
                                           {"parallelize", &key.loop.parallel},
                                           {"partial", &isPartial},
                                           {"full", &isFull}};
  if (isPython)
    flags["buffer"] = &key.loop.buffer;
  for (const Entry &annotation : key.entry->entries) {
    if (annotation.key == "unroll")
      TW_CHECK(readUnroll(annotation, key));
    else if (isPython && (annotation.key == "pack" || annotation.key == "fuse"))
      TW_CHECK(readOperand(annotation, annotation.key == "pack" ? key.loop.pack : key.loop.fuse));
    else if (!flags.contains(annotation.key))
      return refuseAt(annotation, "is not an annotation")
          .note("they are unroll, vectorize, parallelize, partial and full; "
                "Python also has buffer, pack and fuse");
    else if (annotation.kind != Entry::Kind::Flag)
      return refuseAt(annotation, "takes no argument");
    else
      *flags[annotation.key] = true;
    if (isPartial && isFull)
      return refuseAt(annotation, "cannot hold: a tile is either partial or full");
  }
  if (key.isVector && (key.loop.buffer || !key.loop.pack.empty() || !key.loop.fuse.empty()))
    return refuseAt(*key.entry, "is vectorized, so nothing can be buffered or packed under it");
  return {};
}

Result<Key> readKey(const Entry &entry, Spelling spelling, const std::vector<std::string> &names) {
  const std::string_view name =
      std::string_view(entry.key).substr(0, entry.key.find_first_of("#["));
  const std::string_view rest = std::string_view(entry.key).substr(name.size());
  Key key{.entry = &entry,
          .axis = static_cast<int>(std::ranges::find(names, name) - names.begin())};
  if (key.axis == std::ssize(names))
    return refuseAt(entry, "names no axis").note("the axes are {}", fmt::join(names, ", "));

  if (rest.starts_with('[')) {
    key.kind = Key::Kind::Segment;
    if (!rest.ends_with(']'))
      return badSyntax(entry);
    TW_CHECK(readBounds(rest.substr(1, rest.size() - 2), key));
    if (entry.kind != Entry::Kind::Dictionary)
      return refuseAt(entry, "needs a dictionary of the loops inside it, which may be empty");
    TW_TRY(key.body, readKeys(entry, spelling, names));
    return key;
  }
  if (!rest.empty()) {
    key.kind = Key::Kind::Tile;
    TW_TRY(const std::optional<int64_t> extent, numberIn(rest.substr(1), entry));
    key.extent = extent.value_or(0);
    if (key.extent < 1)
      return refuseAt(entry, "needs a size of at least 1");
  }
  if (entry.kind != Entry::Kind::Flag && entry.kind != Entry::Kind::Dictionary)
    return refuseAt(entry, "takes a dictionary of annotations");
  TW_CHECK(readAnnotations(key, spelling));
  return key;
}

} // namespace

Result<std::vector<Key>> readKeys(const Entry &dictionary, Spelling spelling,
                                  const std::vector<std::string> &names) {
  if (dictionary.entries.size() > kMostKeys)
    return refuseAt(dictionary, "has more than {} keys", kMostKeys);
  std::vector<Key> keys;
  for (const Entry &entry : dictionary.entries) {
    TW_TRY(keys.emplace_back(), readKey(entry, spelling, names));
  }
  return keys;
}

} // namespace tw
