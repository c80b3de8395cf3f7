#include "sim/ptx/SourceMap.h"

#include "sim/ptx/Statement.h"

#include <algorithm>
#include <ranges>

namespace tw::sim {

void SourceMap::parseFile(Lexer &lexer) {
  const int line = lexer.take().line;
  const uint64_t number = parseLiteral(lexer).bits;
  while (lexer.at(Token::Kind::String)) { // A folder may come before the name.
    const std::string_view quoted = lexer.take().text;
    files[number] = quoted.substr(1, quoted.size() - 2);
  }
  lexer.skipLine(line);
}

void SourceMap::parseLocation(Lexer &lexer) {
  const auto parsePosition = [&] {
    return Position{parseLiteral(lexer).bits, parseLiteral(lexer).bits, parseLiteral(lexer).bits};
  };
  const int line = lexer.take().line;
  Mark mark{line, parsePosition()};
  while (lexer.peek().line == line && !lexer.at(Token::Kind::End))
    if (lexer.take().text == "inlined_at")
      mark.inlinedAt = parsePosition();
  marks.push_back(mark);
}

std::string SourceMap::describe(int ptxLine) const {
  const auto nameOf = [&](Position position) {
    const auto file = files.find(position.file);
    return file == files.end() || position.line == 0
               ? ""
               : fmt::format("{}:{}:{}", file->second, position.line, position.column);
  };
  const auto end = std::ranges::upper_bound(marks, ptxLine, {}, &Mark::ptxLine);
  if (end == marks.begin())
    return "";
  const Mark &own = end[-1];
  if (!own.inlinedAt)
    return nameOf(own.position);
  // Each call's own .loc comes earlier, and says where that was inlined in turn.
  Position outermost = *own.inlinedAt;
  for (const Mark &mark : std::ranges::subrange(marks.begin(), end) | std::views::reverse) {
    if (mark.position != outermost)
      continue;
    if (!mark.inlinedAt)
      break;
    outermost = *mark.inlinedAt;
  }
  const std::string innermost = nameOf(own.position);
  return innermost.empty() ? nameOf(outermost) : innermost + ", inlined at " + nameOf(outermost);
}

} // namespace tw::sim
