#include "sim/ptx/FunctionBuilder.h"

#include <charconv>
#include <ranges>

namespace tw::sim {
namespace {

constexpr uint32_t kMaxRegisterBytes = 1U << 30;
/// In the scopes around an instruction, whose names are compared with each.
constexpr size_t kMaxRanges = 1024;

bool isInRange(std::string_view name, std::string_view prefix, uint64_t count) {
  if (!name.starts_with(prefix))
    return false;
  uint64_t number = 0;
  const char *end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + prefix.size(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end && number < count;
}

} // namespace

FunctionBuilder::FunctionBuilder(Function &function, const SymbolTable &moduleSymbols, Lexer &lexer)
    : function(function), moduleSymbols(moduleSymbols), lexer(lexer) {
  openScope();
}

void FunctionBuilder::closeScope() {
  const Scope closed = std::move(scopes.back());
  scopes.pop_back();
  for (const LabelUse &use : closed.labelUses) {
    if (const auto found = closed.labels.find(use.label.text); found != closed.labels.end())
      function.targets[use.target] = found->second;
    else if (scopes.empty())
      lexer.reject(use.label, "there is no label '{}'", use.label.text);
    else
      scopes.back().labelUses.push_back(use);
  }
}

void FunctionBuilder::declare(const Token &name, const Symbol &symbol) {
  if (!scopes.back().symbols.emplace(name.text, symbol).second)
    lexer.reject(name, "'{}' is declared twice", name.text);
}

void FunctionBuilder::declareRegister(const Token &name, Type type) {
  declare(name, {.type = type, .value = allocateRow(bitsOf(type))});
}

void FunctionBuilder::declareRegisters(const Token &prefix, Type type, uint64_t count) {
  size_t visible = 0;
  for (const Scope &scope : scopes)
    visible += scope.ranges.size();
  if (visible == kMaxRanges)
    lexer.reject(prefix, "a function may declare {} ranges of registers", kMaxRanges);
  scopes.back().ranges.push_back({prefix.text, type, count});
}

uint64_t FunctionBuilder::allocateLocal(uint64_t size, uint64_t alignment) {
  const uint64_t start = alignUp(function.localBytes, alignment);
  function.localBytes = start + size;
  function.localAlignment = std::max(function.localAlignment, alignment);
  return start;
}

const Symbol *FunctionBuilder::findIn(Scope &scope, std::string_view name) {
  if (const auto found = scope.symbols.find(name); found != scope.symbols.end())
    return &found->second;
  for (const RegisterRange &range : scope.ranges)
    if (isInRange(name, range.prefix, range.count))
      return &(
          scope.symbols[name] = {.type = range.type, .value = allocateRow(bitsOf(range.type))});
  return nullptr;
}

const Symbol *FunctionBuilder::find(std::string_view name) {
  for (Scope &scope : std::views::reverse(scopes))
    if (const Symbol *symbol = findIn(scope, name))
      return symbol;
  const auto found = moduleSymbols.find(name);
  return found == moduleSymbols.end() ? nullptr : &found->second;
}

void FunctionBuilder::defineLabel(const Token &name) {
  if (!scopes.back().labels.emplace(name.text, function.steps.size()).second)
    lexer.reject(name, "the label '{}' is defined twice", name.text);
}

void FunctionBuilder::addTarget(const Token &label) {
  scopes.back().labelUses.push_back({label, function.targets.size()});
  function.targets.push_back(0);
}

Slot FunctionBuilder::allocateRow(int bits) {
  const Slot slot = function.registerBytes;
  function.registerBytes += std::max(bits, 32) / 8 * kLanes;
  if (function.registerBytes > kMaxRegisterBytes)
    lexer.reject(lexer.peek(), "'{}' has too many registers to simulate", function.name);
  return slot;
}

Slot FunctionBuilder::constant(uint64_t value, bool isWide) {
  const auto [entry, isNew] = constants[isWide].try_emplace(value);
  if (isNew)
    entry->second = preset(nullptr, value, isWide);
  return entry->second;
}

Slot FunctionBuilder::preset(Preset::Compute compute, uint64_t value, bool isWide) {
  function.presets.push_back({allocateRow(isWide ? 64 : 32), isWide, value, compute});
  return function.presets.back().slot;
}

Slot FunctionBuilder::temporary(bool isWide) {
  std::vector<Slot> &pool = temporaries[isWide];
  if (temporariesInUse[isWide] == pool.size())
    pool.push_back(allocateRow(isWide ? 64 : 32));
  return pool[temporariesInUse[isWide]++];
}

Slot FunctionBuilder::carryFlag() {
  if (!carry)
    carry = preset(nullptr, 0, false);
  return *carry;
}

} // namespace tw::sim
