// What `.file` and `.loc` say: the place in the program's source that a line of PTX comes from.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tw::sim {

class Lexer;

class SourceMap {
public:
  /// Each reads its directive.
  void parseFile(Lexer &lexer);
  void parseLocation(Lexer &lexer);
  /// No `.loc` reaches past the end of its function.
  void endFunction(int ptxLine) { marks.push_back({ptxLine}); }

  /// "a.cu:7:3", or "a.h:2:10, inlined at a.cu:7:3". Empty if the PTX does not say.
  std::string describe(int ptxLine) const;

private:
  struct Position {
    uint64_t file = 0;
    uint64_t line = 0;
    uint64_t column = 0;
    bool operator==(const Position &) const = default;
  };
  struct Mark {
    int ptxLine;
    Position position;
    std::optional<Position> inlinedAt;
  };

  std::map<uint64_t, std::string_view> files;
  std::vector<Mark> marks;
};

} // namespace tw::sim
