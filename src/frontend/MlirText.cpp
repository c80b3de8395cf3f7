#include "frontend/MlirText.h"

#include "support/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

using llvm::StringRef;

namespace tw::frontend {
namespace {

/// Enough for the exact value of any f64. MLIR's time grows with the square of the digits.
constexpr size_t kLongestNumber = 2048;
/// MLIR makes room for all results up to the one that %x#7 names.
constexpr uint64_t kMostResults = 1 << 16;
/// What other aliases add to one. Each can double it, and messages print it whole.
constexpr size_t kMostAliasedBytes = 16 << 20;

bool isInWord(char letter) {
  return llvm::isAlnum(letter) || letter == '_' || letter == '.' || letter == '$' || letter == '#';
}
bool isInAlias(char letter) { return isInWord(letter) || letter == '-' || letter == '!'; }
bool isAlias(StringRef token) { return token.starts_with('#') || token.starts_with('!'); }
bool isMark(StringRef token, StringRef marks) {
  return token.size() == 1 && marks.contains(token.front());
}

class LimitChecker {
public:
  explicit LimitChecker(StringRef text) : text(text), tokens(text) {}

  /// At a fault, `token` is its cause.
  Status run() {
    while (!(token = tokens.next()).empty()) {
      if (open.empty() && startsDefinition())
        continue;
      TW_CHECK(checkNesting());
      TW_CHECK(checkOperators());
      TW_CHECK(checkWord());
    }
    return {};
  }

  SourceLocation place(const std::string &fileName) const {
    const StringRef before = text.take_front(token.data() - text.data());
    return {fileName, static_cast<int>(before.count('\n') + 1),
            static_cast<int>(before.size() - before.rfind('\n'))};
  }

private:
  /// As it would be with all the aliases in it written out.
  struct Alias {
    size_t depth = 0;
    size_t ownBytes = 0;
    size_t aliasedBytes = 0;
  };

  /// An alias's definition lasts until the next one, or until an op.
  bool startsDefinition() {
    if (isAlias(token) && tokens.take("=")) {
      defined = &aliases[token];
      return true;
    }
    const bool isOpName = token.starts_with('"')
                              ? tokens.peek() == "("
                              : llvm::isAlpha(token.front()) && token.contains('.');
    if (isOpName || token == "module" || token == "%")
      defined = nullptr;
    return false;
  }

  Status checkNesting() {
    if (isMark(token, "([{<"))
      open.push_back(token.front());
    else if (!open.empty() && (open.back() == '<' ? token == ">" : isMark(token, ")]}")))
      open.pop_back();
    const Alias used = isAlias(token) ? aliases.lookup(token) : Alias();
    const size_t depth = open.size() + used.depth;
    if (depth > kMaxNesting)
      return fail(ErrorKind::Input, "brackets nest more than {} deep{}", kMaxNesting,
                  used.depth > 0 ? " once this alias is written out" : "");
    if (defined == nullptr)
      return {};
    defined->depth = std::max(defined->depth, depth);
    defined->ownBytes += token.size();
    defined->aliasedBytes += used.ownBytes + used.aliasedBytes;
    if (defined->aliasedBytes > kMostAliasedBytes)
      return fail(ErrorKind::Input, "this alias takes more than {} MiB once it is written out",
                  kMostAliasedBytes >> 20);
    return {};
  }

  /// Each operator makes an affine expression one level deeper.
  Status checkOperators() {
    if (isMark(token, ",:={}<>"))
      operators = 0;
    else if (isMark(token, "+-*") || token == "floordiv" || token == "ceildiv" || token == "mod")
      ++operators;
    if (operators > kMaxNesting)
      return fail(ErrorKind::Input, "an expression may have up to {} operators", kMaxNesting);
    return {};
  }

  Status checkWord() {
    if (token == "@" && tokens.peek().starts_with('"'))
      return checkName(unquoted(tokens.peek()));
    if (!isInWord(token.front()))
      return {};
    if ((token == "tensor" || token == "memref" || token == "vector") && tokens.peek() == "<")
      return checkRank(StringRef(tokens.place() + 1, text.end() - tokens.place() - 1));
    if (llvm::isDigit(token.front()) && token.size() > kLongestNumber)
      return fail(ErrorKind::Input, "a number may have up to {} digits", kLongestNumber);
    if (uint64_t result = 0;
        !token.rsplit('#').second.getAsInteger(10, result) && result >= kMostResults)
      return fail(ErrorKind::Input, "an op may have up to {} results", kMostResults);
    return {};
  }

  static Status checkRank(StringRef sizes) {
    if (sizes.substr(0, sizes.find_first_not_of("0123456789?x[] \t\r\n")).count('x') > kMaxRank)
      return fail(ErrorKind::Unsupported, "a tensor may have up to {} dimensions", kMaxRank);
    return {};
  }

  StringRef text;
  Tokens tokens;
  StringRef token;
  std::string open; // the brackets around the token
  int operators = 0;
  llvm::StringMap<Alias> aliases;
  Alias *defined = nullptr;
};

} // namespace

StringRef Tokens::peek() {
  while ((rest = rest.drop_while(llvm::isSpace)).starts_with("//"))
    rest = rest.drop_until([](char letter) { return letter == '\n' || letter == '\r'; });
  if (rest.starts_with("->"))
    return rest.take_front(2);
  if (isAlias(rest))
    return rest.take_while(isInAlias);
  if (!rest.starts_with('"'))
    return rest.take_front(std::max<size_t>(rest.take_while(isInWord).size(), 1));
  size_t end = 1;
  while (end < rest.size() && rest[end] != '"')
    end += rest[end] == '\\' ? 2 : 1;
  return rest.take_front(end + 1);
}

StringRef Tokens::next() {
  const StringRef token = peek();
  rest = rest.drop_front(token.size());
  return token;
}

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

Status checkName(StringRef name) {
  if (!llvm::json::isUTF8(name))
    return fail(ErrorKind::Input, "the name '{}' is not UTF-8", name.str());
  if (name.contains('\0'))
    return fail(ErrorKind::Input, "the name '{}' holds a zero byte", name.str());
  return {};
}

Status checkLimits(StringRef text, const std::string &fileName) {
  LimitChecker checker(text);
  const Status status = checker.run();
  return status ? status : Failure(status.error()).at(checker.place(fileName));
}

} // namespace tw::frontend
