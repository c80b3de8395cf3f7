// What is known while a function is read: its names, its labels and the rows given out so far.
#pragma once

#include "sim/ptx/Lexer.h"
#include "sim/ptx/Program.h"

#include <unordered_map>

namespace tw::sim {

struct Symbol {
  enum class Kind : uint8_t { Register, Variable, Function };

  Kind kind = Kind::Register;
  Type type = Type::B32;
  Space space = Space::Global;
  /// A register's slot, the index of a function or a shared variable, or else an address. That of
  /// a local counts from the start of its function's locals.
  uint64_t value = 0;
  uint64_t size = 0;
};

using SymbolTable = std::unordered_map<std::string_view, Symbol>;

/// A declared register in an instruction, which starts at `step`.
struct Mention {
  uint32_t step;
  Slot slot;
  bool isWrite;
};

class FunctionBuilder {
public:
  FunctionBuilder(Function &function, const SymbolTable &moduleSymbols, Lexer &lexer);

  void openScope() { scopes.emplace_back(); }
  void closeScope();
  size_t depth() const { return scopes.size(); }

  void declare(const Token &name, const Symbol &symbol);
  void declareRegister(const Token &name, Type type);
  /// `%r<100>`. Only those that are used get a row.
  void declareRegisters(const Token &prefix, Type type, uint64_t count);
  uint64_t allocateLocal(uint64_t size, uint64_t alignment);
  const Symbol *find(std::string_view name);

  /// Names the step that will be added next.
  void defineLabel(const Token &name);
  /// Appends the label's step to the function's targets, once it is known.
  void addTarget(const Token &label);

  Slot constant(uint64_t value, bool isWide);
  Slot preset(Preset::Compute compute, uint64_t value, bool isWide);
  /// A row that keeps its value until releaseTemporaries().
  Slot temporary(bool isWide);
  void releaseTemporaries() { temporariesInUse = {}; }
  Slot carryFlag();

  Function &function;
  std::vector<Mention> mentions;
  /// The registers that some wgmma borrows; see isa/LentRegisters.h.
  std::vector<Slot> lentRegisters;
  /// The labels of each `.branchtargets` list.
  std::unordered_map<std::string_view, std::vector<Token>> targetLists;

private:
  struct RegisterRange {
    std::string_view prefix;
    Type type;
    uint64_t count;
  };
  struct LabelUse {
    Token label;
    size_t target;
  };
  struct Scope {
    SymbolTable symbols;
    std::vector<RegisterRange> ranges;
    std::unordered_map<std::string_view, uint32_t> labels;
    std::vector<LabelUse> labelUses;
  };

  Slot allocateRow(int bits);
  const Symbol *findIn(Scope &scope, std::string_view name);

  const SymbolTable &moduleSymbols;
  Lexer &lexer;
  std::deque<Scope> scopes;
  // Each of these has one entry for narrow rows and one for wide rows.
  std::array<std::unordered_map<uint64_t, Slot>, 2> constants;
  std::array<std::vector<Slot>, 2> temporaries;
  std::array<size_t, 2> temporariesInUse{};
  std::optional<Slot> carry;
};

} // namespace tw::sim
