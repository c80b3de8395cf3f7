#include "frontend/linalg/ScheduleText.h"

#include "schedule/Keys.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SourceMgr.h"

using llvm::StringRef;

namespace tw::frontend {
namespace {

constexpr int kMaxDepth = 32;

bool isInWord(char letter) { return llvm::isAlnum(letter) || StringRef("_.$#").contains(letter); }

/// Splits MLIR text into words, strings with their quotes, and single marks.
class Tokens {
public:
  explicit Tokens(StringRef text) : rest(text) {}

  StringRef peek() {
    while ((rest = rest.ltrim()).starts_with("//"))
      rest = rest.drop_until([](char letter) { return letter == '\n' || letter == '\r'; });
    if (!rest.starts_with('"'))
      return rest.take_front(std::max<size_t>(rest.take_while(isInWord).size(), 1));
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"')
      end += rest[end] == '\\' ? 2 : 1;
    return rest.take_front(end + 1);
  }
  StringRef next() {
    const StringRef token = peek();
    rest = rest.drop_front(token.size());
    return token;
  }
  bool take(StringRef token) { return peek() == token && !next().empty(); }
  const char *place() const { return rest.data(); }

private:
  StringRef rest;
};

/// A name without its quotes, and with the bytes that MLIR prints as \C3 restored.
std::string unquoted(StringRef token) {
  if (token.consume_front("\""))
    token.consume_back("\"");
  std::string name;
  while (!token.empty()) {
    const bool isEscape = token.size() > 1 && token.consume_front("\\");
    uint8_t byte = token.front();
    const bool isHex =
        isEscape && token.size() > 1 && llvm::tryGetHexFromNibbles(token[0], token[1], byte);
    name.push_back(static_cast<char>(byte));
    token = token.drop_front(isHex ? 2 : 1);
  }
  return name;
}

class Reader {
public:
  Reader(StringRef text, const std::string &fileName) : fileName(fileName) {
    file.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text), llvm::SMLoc());
  }

  /// `#name = ...` stands before its uses.
  void noteAlias(StringRef name, const Tokens &value) { aliases.try_emplace(name, value); }

  Entry entryFor(StringRef key) const {
    const auto [line, column] = file.getLineAndColumn(llvm::SMLoc::getFromPointer(key.begin()));
    return {unquoted(key), {fileName, static_cast<int>(line), static_cast<int>(column)}};
  }

  Status readValue(Tokens &tokens, Entry &entry, int depth) {
    constexpr int kMaxEntries = 100000; // Aliases can double them at each level.
    if (depth > kMaxDepth || ++entryCount > kMaxEntries)
      return refuseAt(entry, "is too much: schedules may nest {} deep, and have {} keys", kMaxDepth,
                      kMaxEntries);
    const bool isNegative = tokens.take("-");
    const StringRef token = tokens.next();
    if (aliases.contains(token)) {
      Tokens definition = aliases.at(token);
      return readValue(definition, entry, depth + 1);
    }
    if (token == "{")
      return readDictionary(tokens, entry, depth);
    if (token == "unit")
      return {};
    if (token.getAsInteger(token.starts_with("0x") ? 0 : 10, entry.number))
      return refuseAt(entry, "has the value {}, which is neither a dictionary nor an integer",
                      token.str());
    entry.kind = Entry::Kind::Number;
    entry.number = isNegative ? -entry.number : entry.number;
    if (tokens.take(":"))
      tokens.next();
    return {};
  }

private:
  Status readDictionary(Tokens &tokens, Entry &dictionary, int depth) {
    dictionary.kind = Entry::Kind::Dictionary;
    if (tokens.take("}"))
      return {};
    do {
      const StringRef key = tokens.next();
      Entry entry = entryFor(key);
      if (key.empty() || (key.front() != '"' && key.front() != '_' && !llvm::isAlpha(key.front())))
        return refuseAt(entry, "stands where a key belongs, which is a string");
      if (llvm::any_of(dictionary.entries, [&](const Entry &it) { return it.key == entry.key; }))
        return refuseAt(entry, "is in this dictionary twice");
      if (tokens.take("="))
        TW_CHECK(readValue(tokens, entry, depth + 1));
      dictionary.entries.push_back(std::move(entry));
    } while (tokens.take(","));
    if (!tokens.take("}"))
      return refuseAt(entryFor(tokens.peek()), "stands where ',' or '}}' belongs");
    return {};
  }

  llvm::SourceMgr file;
  const std::string &fileName;
  llvm::StringMap<Tokens> aliases;
  int entryCount = 0;
};

void print(llvm::raw_ostream &out, const Entry &value) {
  if (value.kind == Entry::Kind::Number) {
    out << value.number;
    return;
  }
  out << '{';
  llvm::interleaveComma(value.entries, out, [&](const Entry &entry) {
    llvm::printEscapedString(entry.key, out << '"');
    out << '"';
    if (entry.kind != Entry::Kind::Flag)
      print(out << " = ", entry);
  });
  out << '}';
}

bool isScheduleKey(StringRef token) { return token.trim('"') == kScheduleKey; }

} // namespace

Result<std::vector<Entry>> cutSchedules(std::string &text, const std::string &fileName) {
  std::vector<Entry> schedules;
  if (!StringRef(text).contains(kScheduleKey))
    return schedules;
  Reader reader(text, fileName);
  Tokens tokens(text);
  std::string cut;
  const char *copied = text.data();
  for (StringRef token; !(token = tokens.next()).empty();) {
    if (token.starts_with('#') && tokens.take("="))
      reader.noteAlias(token, tokens);
    if (!isScheduleKey(token) || !tokens.take("="))
      continue;
    const std::string number = std::to_string(schedules.size());
    const char *start = tokens.peek().data();
    Entry &schedule = schedules.emplace_back(reader.entryFor(token));
    TW_CHECK(reader.readValue(tokens, schedule, 0));
    if (schedule.kind != Entry::Kind::Dictionary)
      return refuseAt(schedule, "must be a dictionary");

    std::string blanks(start, tokens.place());
    std::ranges::replace_if(blanks, [](char letter) { return letter != '\n'; }, ' ');
    cut.append(copied, start);
    cut += blanks.replace(0, std::min(number.size(), blanks.find('\n')), number);
    copied = tokens.place();
  }
  text = cut.append(copied, std::to_address(text.cend()));
  return schedules;
}

std::string pasteSchedules(StringRef printed, llvm::ArrayRef<Entry> schedules) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Tokens tokens(printed);
  const char *copied = printed.data();
  for (StringRef token; !schedules.empty() && !(token = tokens.next()).empty();) {
    size_t number = 0;
    if (!isScheduleKey(token) || !tokens.take("=") || tokens.peek().getAsInteger(10, number) ||
        number >= schedules.size())
      continue;
    print(out << StringRef(copied, tokens.next().data() - copied), schedules[number]);
    if (tokens.take(":"))
      tokens.next();
    copied = tokens.place();
  }
  out << StringRef(copied, printed.end() - copied);
  return text;
}

} // namespace tw::frontend
