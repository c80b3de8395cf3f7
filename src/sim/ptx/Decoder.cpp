#include "sim/ptx/Decoder.h"

#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/SpecialRegisters.h"

#include <algorithm>

namespace tw::sim {

Decoder::Decoder(const Statement &statement, FunctionBuilder &builder, const Program &program,
                 Lexer &lexer)
    : statement(statement), builder(builder), program(program), lexer(lexer) {}

void Decoder::decode(uint8_t opcode) {
  std::vector<Step> &steps = builder.function.steps;
  const size_t first = steps.size();
  const size_t firstMention = builder.mentions.size();
  splitModifiers();
  prototype.line = statement.opcode.line;
  if (statement.guard)
    if (const Symbol *guard = symbol(*statement.guard, Symbol::Kind::Register);
        guard && checkFit(*statement.guard, guard->type, Type::Pred, Fit::Exact)) {
      prototype.guard = guard->value;
      prototype.guardInversion = statement.guard->isNegated ? kAllLanes : 0;
    }

  opcodes()[opcode].decode(*this);
  for (Action &action : epilogue)
    emit(std::move(action));
  checkAllTaken();
  if (steps.size() == first)
    emit([](Warp &, LaneMask) {});
  steps[first].opcode = opcode;
  for (Mention &mention : std::span(builder.mentions).subspan(firstMention))
    mention.step = first;

  if (overwritesGuard) { // The later steps must still see the old value.
    const Slot saved = temporary(Type::Pred);
    for (Step &step : std::span(steps).subspan(first))
      step.guard = saved;
    steps.insert(steps.begin() + first,
                 {.action = copyRow(saved, prototype.guard, Type::Pred), .line = prototype.line});
  }
  builder.releaseTemporaries();
}

void Decoder::checkAllTaken() {
  if (modifierCount > 0)
    reject("has the modifier '.{}', which the simulator does not know here", modifiers[0]);
  if (operandsTaken < operandCount())
    reject("takes {} operands, but has {}", operandsTaken, operandCount());
}

//===--- Modifiers ---===//

void Decoder::splitModifiers() {
  std::string_view rest = statement.opcode.text;
  for (size_t dot = rest.find('.'); dot != std::string_view::npos;) {
    if (modifierCount == kMaxModifiers)
      return reject("has too many modifiers");
    rest.remove_prefix(dot + 1);
    dot = rest.find('.');
    modifiers[modifierCount++] = rest.substr(0, dot);
  }
}

void Decoder::takeAt(size_t index) {
  std::shift_left(&modifiers[index], modifiers.data() + modifierCount--, 1);
}

bool Decoder::has(std::string_view modifier) const {
  return std::count(modifiers.data(), modifiers.data() + modifierCount, modifier) > 0;
}

bool Decoder::take(std::string_view modifier) { return takeOneOf({modifier}).has_value(); }

void Decoder::require(std::string_view modifier) { requireOneOf({modifier}); }

std::optional<int> Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (size_t index = 0; index < modifierCount; ++index)
    if (const auto *found = std::ranges::find(choices, modifiers[index]); found != choices.end()) {
      takeAt(index);
      return found - choices.begin();
    }
  return std::nullopt;
}

int Decoder::requireOneOf(std::initializer_list<std::string_view> choices) {
  const std::optional<int> choice = takeOneOf(choices);
  if (!choice)
    reject("is not a form that the simulator knows: it needs .{}", fmt::join(choices, " or ."));
  return choice.value_or(0);
}

void Decoder::takeAllStartingWith(std::string_view prefix) {
  for (size_t index = modifierCount; index-- > 0;)
    if (modifiers[index].starts_with(prefix))
      takeAt(index);
}

std::optional<Type> Decoder::peekType() const {
  for (size_t index = 0; index < modifierCount; ++index)
    if (const std::optional<Type> found = parseType(modifiers[index]))
      return found;
  return std::nullopt;
}

Type Decoder::type() {
  const std::optional<Type> found = peekType();
  if (!found) {
    reject("lacks a type that the simulator knows");
    return Type::B32;
  }
  take(nameOf(*found));
  return *found;
}

Type Decoder::type(std::initializer_list<Type> allowed) {
  const Type found = type();
  if (std::ranges::find(allowed, found) != allowed.end())
    return found;
  reject("cannot have the type .{}", nameOf(found));
  return *allowed.begin();
}

Space Decoder::space() {
  if (takeOneOf({"shared::cta", "shared::cluster"}))
    return Space::Shared;
  if (takeOneOf({"param::entry", "param::func"}))
    return Space::Param;
  return Space(takeOneOf({"global", "shared", "local", "const", "param"}).value_or(5));
}

//===--- Operands ---===//

const Operand &Decoder::operand(size_t index) {
  static const Operand missing{.kind = Operand::Kind::Literal};
  operandsTaken = std::max(operandsTaken, index + 1);
  if (index < operandCount())
    return statement.operands[index];
  reject("needs more than {} operands", operandCount());
  return missing;
}

const Symbol *Decoder::symbol(const Operand &operand, Symbol::Kind kind) {
  constexpr std::array kKindNames{"register", "variable", "function"};
  const bool isName = operand.kind == Operand::Kind::Name;
  const Symbol *found = isName ? builder.find(operand.token.text) : nullptr;
  if (found && found->kind == kind)
    return found;
  if (isName && !found)
    lexer.reject(operand.token, "'{}' is not declared", operand.token.text);
  else
    lexer.reject(operand.token, "expected the name of a {}", kKindNames[size_t(kind)]);
  return nullptr;
}

bool Decoder::checkFit(const Operand &operand, Type held, Type wanted, Fit fit) {
  if (bitsOf(held) == bitsOf(wanted) ||
      (fit == Fit::OrWider && bitsOf(held) > bitsOf(wanted) && held != Type::B128))
    return true;
  lexer.reject(operand.token, "'{}' is a .{} register, but '{}' needs .{} here", operand.token.text,
               nameOf(held), statement.opcode.text, nameOf(wanted));
  return false;
}

Slot Decoder::source(const Operand &operand, Type type, Fit fit) {
  const bool isName = operand.kind == Operand::Kind::Name;
  const Symbol *found = isName ? builder.find(operand.token.text) : nullptr;
  if (found && found->kind == Symbol::Kind::Register)
    return registerSource(operand, *found, type, fit);
  if (type == Type::B128 || operand.isNegated)
    lexer.reject(operand.token, "expected the name of a register");
  if (operand.kind == Operand::Kind::Literal)
    return constant(operand.literal.as(type), type);
  if (isName && !found)
    return specialSource(operand, type);
  if (found && found->kind == Symbol::Kind::Variable)
    return addressOf(*found, operand.literal.bits, bitsOf(type) == 64);
  if (found)
    return constant(kFirstFunction + found->value, type);
  lexer.reject(operand.token, "expected a name or a number");
  return 0;
}

Slot Decoder::registerSource(const Operand &operand, const Symbol &symbol, Type type, Fit fit) {
  checkFit(operand, symbol.type, type, fit);
  if (operand.literal.bits != 0 || (operand.isNegated && type != Type::Pred))
    lexer.reject(operand.token, "expected a plain register");
  const Slot held = symbol.value;
  builder.mentions.push_back({.slot = held, .isWrite = false});
  const bool narrows = bitsOf(symbol.type) == 64 && bitsOf(type) < 64;
  if (!narrows && !operand.isNegated)
    return held;
  const Slot adapted = temporary(type);
  emit(narrows ? lanewise(adapted, {held}, [](uint64_t x) { return uint32_t(x); })
               : lanewise(adapted, {held}, [](bool x) { return !x; }));
  return adapted;
}

Slot Decoder::specialSource(const Operand &operand, Type type) {
  const bool isWide = bitsOf(type) == 64;
  const SpecialRegister *special = findSpecialRegister(operand.token.text);
  if (!special) {
    lexer.reject(operand.token, "'{}' is not declared", operand.token.text);
    return 0;
  }
  if (!special->changes)
    return builder.preset(special->compute, special->value, isWide);
  const Slot slot = temporary(type);
  emit([=](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes})
      warp.registers.set(slot, lane, isWide, special->compute(warp, lane, special->value));
  });
  return slot;
}

Slot Decoder::addressOf(const Symbol &variable, uint64_t offset, bool isWide) {
  if (variable.space == Space::Local)
    return builder.preset(localAddress, variable.value + offset, isWide);
  if (variable.space != Space::Shared)
    return builder.constant(variable.value + offset, isWide);
  builder.function.sharedVariables.push_back(variable.value);
  const Slot start = builder.preset(sharedAddress, variable.value, isWide);
  if (offset == 0)
    return start;
  const Slot sum = builder.temporary(isWide);
  emit(isWide ? lanewise(sum, {start}, [=](uint64_t x) { return x + offset; })
              : lanewise(sum, {start}, [=](uint32_t x) { return uint32_t(x + offset); }));
  return sum;
}

Slot Decoder::result(const Operand &operand, Type type, Fit fit) {
  if (operand.token.text == "_" && type != Type::B128)
    return temporary(type);
  const Symbol *found = symbol(operand, Symbol::Kind::Register);
  if (!found || !checkFit(operand, found->type, type, fit))
    return 0;
  const Slot held = found->value;
  builder.mentions.push_back({.slot = held, .isWrite = true});
  overwritesGuard |= held == prototype.guard;
  if (bitsOf(found->type) < 64 || bitsOf(type) >= 64)
    return held;
  const Slot narrow = temporary(type);
  epilogue.push_back(isSigned(type)
                         ? lanewise(held, {narrow}, [](int32_t x) { return int64_t{x}; })
                         : lanewise(held, {narrow}, [](uint32_t x) { return uint64_t{x}; }));
  return narrow;
}

std::span<const Operand> Decoder::elements(size_t index, size_t count) {
  const Operand &list = operand(index);
  const std::span<const Operand> found =
      list.kind == Operand::Kind::List ? std::span(list.elements) : std::span(&list, 1);
  if (found.size() == count)
    return found;
  reject("needs {} elements in operand {}, but has {}", count, index + 1, found.size());
  return {};
}

std::vector<Slot> Decoder::sources(size_t index, Type type, size_t count, Fit fit) {
  std::vector<Slot> slots(count);
  std::ranges::transform(elements(index, count), slots.begin(),
                         [&](const Operand &element) { return source(element, type, fit); });
  return slots;
}

std::vector<Slot> Decoder::results(size_t index, Type type, size_t count, Fit fit) {
  std::vector<Slot> slots(count);
  std::ranges::transform(elements(index, count), slots.begin(),
                         [&](const Operand &element) { return result(element, type, fit); });
  return slots;
}

std::array<Slot, 2> Decoder::resultAndPredicate(size_t index, Type type) {
  const Operand &pair = operand(index);
  if (pair.kind != Operand::Kind::Pair)
    return {result(pair, type), temporary(Type::Pred)};
  return {result(pair.elements[0], type), result(pair.elements[1], Type::Pred)};
}

AddressOperand Decoder::address(size_t index, Space space, size_t coordinates) {
  const Operand &written = operand(index);
  if (written.kind != Operand::Kind::Address) {
    reject("needs an address in brackets as operand {}", index + 1);
    return {};
  }
  if (written.elements.size() != coordinates)
    reject("needs {} coordinates in operand {}", coordinates, index + 1);
  AddressOperand address{.space = space, .offset = written.literal.bits};
  const Symbol *base = written.hasName() ? builder.find(written.token.text) : nullptr;
  if (!written.hasName()) {
    address.base = constant(0, Type::B64);
  } else if (base && base->kind == Symbol::Kind::Variable) {
    const bool isCallParameter = space == Space::Param && base->space == Space::Local;
    if (space != Space::Generic && space != base->space && !isCallParameter)
      reject("cannot reach '{}', which is in {} memory", written.token.text, nameOf(base->space));
    address.space = base->space;
    address.base = addressOf(*base, 0, true);
  } else if (base && base->kind == Symbol::Kind::Register &&
             (bitsOf(base->type) == 32 || bitsOf(base->type) == 64)) {
    address.base = base->value;
    address.isWide = bitsOf(base->type) == 64;
    if (space == Space::Param && !builder.function.isKernel)
      address.space = Space::Local;
  } else {
    lexer.reject(written.token, "'{}' is neither a variable nor a register of 32 or 64 bits",
                 written.token.text);
  }
  return address;
}

uint64_t Decoder::literal(size_t index) {
  const Operand &written = operand(index);
  if (written.kind != Operand::Kind::Literal)
    reject("needs a number as operand {}", index + 1);
  return written.literal.bits;
}

//===--- Output ---===//

void Decoder::emit(Action action) {
  builder.function.steps.emplace_back(prototype).action = std::move(action);
  prototype.targetCount = 0;
}

void Decoder::endControlFlow() {
  builder.function.steps.back().fallsThrough = statement.guard.has_value();
}

uint32_t Decoder::addTargets(std::span<const Token> labels) {
  prototype.firstTarget = builder.function.targets.size();
  prototype.targetCount = labels.size();
  for (const Token &label : labels)
    builder.addTarget(label);
  return prototype.firstTarget;
}

} // namespace tw::sim
