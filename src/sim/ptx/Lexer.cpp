#include "sim/ptx/Lexer.h"

#include <algorithm>

namespace tw::sim {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWordCharacter(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || isDigit(c) || c == '_' || c == '$' || c == '%';
}

} // namespace

Lexer::Lexer(std::string_view text, std::string_view fileName) : text(text), fileName(fileName) {
  if (text.starts_with(kByteOrderMark))
    position = kByteOrderMark.size();
  if (text.ends_with('\0')) // NVRTC counts the end of its C string as a part of it.
    this->text.remove_suffix(1);
  current = scan();
}

Token Lexer::take() { return std::exchange(current, scan()); }

bool Lexer::takeIf(std::string_view spelling) {
  if (!at(spelling))
    return false;
  take();
  return true;
}

void Lexer::expect(std::string_view spelling) {
  if (!takeIf(spelling))
    rejectAsUnexpected(fmt::format("'{}'", spelling));
}

Token Lexer::expect(Token::Kind kind, std::string_view description) {
  if (!at(kind))
    rejectAsUnexpected(description);
  return take();
}

void Lexer::skipLine(int skipped) {
  while (current.line == skipped && !at(Token::Kind::End))
    take();
}

void Lexer::rejectAsUnexpected(std::string_view expected) {
  if (at(Token::Kind::End))
    reject(current, "expected {}, but the text ends here", expected);
  else
    reject(current, "expected {}, but found {:?}", expected, current.text);
}

void Lexer::rejectWith(const Token &token, std::string message) {
  if (firstError)
    return;
  const std::string_view before = text.substr(0, token.text.data() - text.data());
  const int column = int(before.size() - before.rfind('\n'));
  firstError = {ErrorKind::Input, std::move(message), {std::string(fileName), token.line, column}};
  position = text.size();
  current = scan();
}

void Lexer::skipBlanksAndComments() {
  while (position < text.size()) {
    const std::string_view rest = text.substr(position);
    size_t length = 1;
    if (rest[0] == '\n') {
      ++line;
    } else if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
      line += std::ranges::count(rest.substr(0, length), '\n');
    } else if (rest[0] != ' ' && rest[0] != '\t' && rest[0] != '\r') {
      return;
    }
    position += length;
  }
}

size_t Lexer::endOfWord(size_t end, bool withDots) const {
  while (end < text.size()) {
    if (isWordCharacter(text[end]) || (withDots && text[end] == '.'))
      ++end;
    else if (text.substr(end).starts_with("::"))
      end += 2;
    else
      break;
  }
  return end;
}

size_t Lexer::endOfNumber() const {
  const size_t end = endOfWord(position, true);
  const std::string_view digits = text.substr(position, end - position);
  const bool awaitsExponent = digits.find_first_not_of("0123456789.") == digits.size() - 1 &&
                              (digits.back() | 0x20) == 'e' && end < text.size();
  return awaitsExponent ? endOfWord(end + 1, false) : end;
}

Token Lexer::scan() {
  using enum Token::Kind;
  skipBlanksAndComments();
  if (position == text.size())
    return {End, text.substr(position), line};

  const char first = text[position];
  Token::Kind kind = Punctuation;
  size_t end = position + 1;
  if (isDigit(first)) {
    kind = Number;
    end = endOfNumber();
  } else if (isWordCharacter(first)) {
    kind = Word;
    end = endOfWord(end, true);
  } else if (first == '.') {
    kind = Directive;
    end = endOfWord(end, false);
  } else if (first == '"') {
    kind = String;
    end = std::min(text.find_first_of("\"\n", end), text.size());
    end += text.substr(end).starts_with('"') ? 1 : 0;
  }
  const size_t start = std::exchange(position, end);
  return {kind, text.substr(start, end - start), line};
}

} // namespace tw::sim
