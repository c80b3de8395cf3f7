#include "frontend/linalg/ScheduleText.h"

#include "frontend/MlirText.h"
#include "schedule/Keys.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"

using llvm::StringRef;

namespace tw::frontend {
namespace {

constexpr int kMaxDepth = 32;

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
    llvm::StringSet<> keys;
    do {
      const StringRef key = tokens.next();
      Entry entry = entryFor(key);
      if (key.empty() || (key.front() != '"' && key.front() != '_' && !llvm::isAlpha(key.front())))
        return refuseAt(entry, "stands where a key belongs, which is a string");
      if (!keys.insert(entry.key).second)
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
