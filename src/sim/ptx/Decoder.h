// Turns one statement into steps. The function for its opcode takes the modifiers that it knows,
// asks for the operands, and emits actions:
//
//   void decodePopc(Decoder &d) {
//     const Slot a = d.source(1, d.type({Type::B32}));
//     d.emit(lanewise(d.result(0, Type::U32), {a}, [](uint32_t x) { return std::popcount(x); }));
//   }
//
// A modifier or an operand that is left over is an error, so nothing is ever ignored by accident.
// After an error these functions give harmless values, and the steps are never run.
#pragma once

#include "sim/ptx/FunctionBuilder.h"
#include "sim/ptx/Statement.h"

#include <initializer_list>

namespace tw::sim {

/// `[base+offset]`
struct AddressOperand {
  Space space = Space::Generic;
  Slot base = 0;
  bool isWide = true;
  uint64_t offset = 0;

  Address at(Registers registers, int lane) const {
    const Address sum = registers.get(base, lane, isWide) + offset;
    return isWide ? sum : uint32_t(sum);
  }
};

/// Loads, stores and conversions may use a register that is wider than their type.
enum class Fit : uint8_t { Exact, OrWider };

class Decoder {
public:
  Decoder(const Statement &statement, FunctionBuilder &builder, const Program &program,
          Lexer &lexer);
  void decode(uint8_t opcode);

  //===--- Modifiers, without their dots ---===//

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The index of the choice that is present.
  std::optional<int> takeOneOf(std::initializer_list<std::string_view> choices);
  int requireOneOf(std::initializer_list<std::string_view> choices);
  void takeAllStartingWith(std::string_view prefix);
  /// The next type, which stays to be taken.
  std::optional<Type> peekType() const;
  Type type();
  Type type(std::initializer_list<Type> allowed);
  /// Generic if none is written.
  Space space();

  //===--- Operands ---===//

  size_t operandCount() const { return statement.operands.size(); }
  const Operand &operand(size_t index);
  Slot source(const Operand &operand, Type type, Fit fit = Fit::Exact);
  Slot result(const Operand &operand, Type type, Fit fit = Fit::Exact);
  Slot source(size_t index, Type type) { return source(operand(index), type); }
  Slot result(size_t index, Type type) { return result(operand(index), type); }
  /// `{a, b}`. A single element needs no braces.
  std::vector<Slot> sources(size_t index, Type type, size_t count, Fit fit = Fit::Exact);
  std::vector<Slot> results(size_t index, Type type, size_t count, Fit fit = Fit::Exact);
  /// `d|p`. The second is a temporary if it is not written.
  std::array<Slot, 2> resultAndPredicate(size_t index, Type type);
  /// A tensor's address is followed by `coordinates`, which are the operand's elements.
  AddressOperand address(size_t index, Space space, size_t coordinates = 0);
  uint64_t literal(size_t index);
  /// Null, with an error, if the operand is not the name of such a thing.
  const Symbol *symbol(const Operand &operand, Symbol::Kind kind);

  Slot constant(uint64_t value, Type type) { return builder.constant(value, bitsOf(type) == 64); }
  Slot temporary(Type type) { return builder.temporary(bitsOf(type) == 64); }

  //===--- Output ---===//

  void emit(Action action);
  /// The step that was emitted last never goes on to the next, unless its guard is false.
  void endControlFlow();
  /// Lets the next step that is emitted go to these labels. Gives the index of the first target.
  uint32_t addTargets(std::span<const Token> labels);

  template <typename... Args>
  void reject(fmt::format_string<Args...> format, Args &&...args) {
    lexer.reject(statement.opcode, "'{}' {}", statement.opcode.text,
                 fmt::vformat(format, fmt::make_format_args(args...)));
  }
  bool hasFailed() const { return lexer.error().has_value(); }

  const Statement &statement;
  FunctionBuilder &builder;
  const Program &program;

private:
  static constexpr size_t kMaxModifiers = 16;

  void splitModifiers();
  void takeAt(size_t index);
  void checkAllTaken();
  std::span<const Operand> elements(size_t index, size_t count);
  bool checkFit(const Operand &operand, Type held, Type wanted, Fit fit);
  Slot registerSource(const Operand &operand, const Symbol &symbol, Type type, Fit fit);
  Slot specialSource(const Operand &operand, Type type);
  Slot addressOf(const Symbol &variable, uint64_t offset, bool isWide);

  Lexer &lexer;
  std::array<std::string_view, kMaxModifiers> modifiers;
  size_t modifierCount = 0;
  size_t operandsTaken = 0;
  /// What the steps of this statement have in common.
  Step prototype;
  bool overwritesGuard = false;
  std::vector<Action> epilogue;
};

} // namespace tw::sim
