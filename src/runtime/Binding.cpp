#include "runtime/Binding.h"

#include "runtime/Layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace tw::runtime {
namespace {

const Parameter &parameterAt(const Signature &signature, size_t slot) {
  const size_t arguments = signature.arguments.size();
  return slot < arguments ? signature.arguments[slot] : signature.results[slot - arguments];
}

/// As "argument 'x'", or "result 1" for the first if it has no name.
std::string describe(const Signature &signature, size_t slot) {
  const bool isArgument = slot < signature.arguments.size();
  const std::string_view role = isArgument ? "argument" : "result";
  if (const std::string &name = parameterAt(signature, slot).name; !name.empty())
    return fmt::format("{} '{}'", role, name);
  return fmt::format("{} {}", role, slot + 1 - (isArgument ? 0 : signature.arguments.size()));
}

[[gnu::cold]] Failure wrongCount(const Signature &signature, std::string_view role, size_t expected,
                                 size_t given) {
  return fail(ErrorKind::Input, "'{}' has {} {}{}, but was given {}", signature.name, expected,
              role, expected == 1 ? "" : "s", given);
}

[[gnu::cold]] Failure wrongType(const Signature &signature, size_t slot, const ArrayView &array) {
  return fail(ErrorKind::Type, "{} of '{}' must be {}, but is {}", describe(signature, slot),
              signature.name, nameOf(parameterAt(signature, slot).type), nameOf(array.type));
}

[[gnu::cold]] Failure wrongShape(const Signature &signature, size_t slot, const ArrayView &array) {
  return fail(ErrorKind::Shape, "{} of '{}' must have shape {}, but has {}",
              describe(signature, slot), signature.name,
              formatShape(parameterAt(signature, slot).shape, signature.symbols),
              formatShape(Shape(array.shape.begin(), array.shape.end())));
}

[[gnu::cold]] Failure brokenConstraint(const Call &call, const Guard &guard,
                                       std::span<const int> symbols) {
  std::vector<std::string> values;
  for (const int symbol : symbols)
    values.push_back(fmt::format("{} is {}", call.signature.symbols[symbol], call.symbols[symbol]));
  return fail(ErrorKind::Shape, "'{}' requires that {}, but {}", call.signature.name,
              guard.str(call.signature.symbols), fmt::join(values, " and "));
}

bool isEmpty(const ArrayView &array) {
  return std::ranges::find(array.shape, 0) != array.shape.end();
}

Status addSlots(Call &call, std::span<const Parameter> parameters,
                std::span<const ArrayView> arrays, std::string_view role) {
  if (arrays.size() != parameters.size())
    return wrongCount(call.signature, role, parameters.size(), arrays.size());
  for (size_t index = 0; index < arrays.size(); ++index) {
    const ArrayView &array = arrays[index];
    if (array.type != parameters[index].type)
      return wrongType(call.signature, call.slots.size(), array);
    if (array.shape.size() != parameters[index].shape.size())
      return wrongShape(call.signature, call.slots.size(), array);
    call.slots.push_back({&parameters[index], array});
  }
  return {};
}

/// Checks what only matters to a call that will touch the arrays.
Status checkMemory(const Call &call, size_t slot) {
  const ArrayView &array = call.slots[slot].array;
  const auto problem = [&](std::string_view what) {
    return fail(ErrorKind::Input, "{} of '{}' {}", describe(call.signature, slot),
                call.signature.name, what);
  };
  if (array.strides.size() != array.shape.size())
    return problem("does not have one stride for each dimension");
  if (array.data == nullptr && !isEmpty(array))
    return problem("has no data");
  if (slot >= call.signature.arguments.size() && !hasDistinctElements(array) && !isEmpty(array))
    return problem("has elements that may share an address, so it cannot be written")
        .note("pass an array that is not a broadcast or a sliding window");
  return {};
}

Result<int64_t> integerAt(const Call &call, size_t slot) {
  constexpr double kFirstInexact = 0x1p53;
  double value = NAN;
  if (const void *data = call.slots[slot].array.data)
    std::memcpy(&value, data, sizeof value);
  if (value != std::trunc(value) || std::abs(value) >= kFirstInexact)
    return fail(ErrorKind::Type, "{} of '{}' must be an integer below 2^53 in magnitude, but is {}",
                describe(call.signature, slot), call.signature.name, value);
  return static_cast<int64_t>(value);
}

bool fits(const Slot &slot, std::span<const int64_t> symbols) {
  const auto &[parameter, array, needsCopy] = slot;
  bool same = (reinterpret_cast<uintptr_t>(array.data) & (parameter->alignment - 1)) == 0;
  for (size_t dim = 0; dim < array.shape.size(); ++dim)
    same &=
        array.shape[dim] == 1 || array.strides[dim] == parameter->strides[dim].evaluate(symbols);
  return same || parameter->isScalar || isEmpty(array);
}

} // namespace

Binder::Binder(const Signature &signature) : signature(signature) {
  for (int symbol = 0; symbol < std::ssize(signature.symbols); ++symbol)
    sizeSources.push_back({symbol, kNowhere, 0});
  for (size_t slot = 0; slot < signature.arguments.size() + signature.results.size(); ++slot) {
    const Parameter &parameter = parameterAt(signature, slot);
    if (parameter.symbol)
      sizeSources[*parameter.symbol] = {*parameter.symbol, slot, 0};
    for (size_t dim = 0; dim < parameter.shape.size(); ++dim)
      if (const auto symbol = parameter.shape[dim].asSymbol(); symbol && isStride(*symbol))
        sizeSources[*symbol] = {*symbol, slot, dim};
    for (size_t dim = parameter.strides.size(); dim-- > 0;)
      if (const auto symbol = parameter.strides[dim].asSymbol())
        strideOccurrences.push_back({*symbol, slot, dim});
  }
  std::erase_if(strideOccurrences, [&](const Occurrence &at) { return !isStride(at.symbol); });

  for (const Guard &guard : signature.constraints) {
    std::vector<int> symbols;
    std::ranges::set_union(guard.left.symbols(), guard.right.symbols(), back_inserter(symbols));
    const bool onStrides = std::ranges::any_of(symbols, [&](int at) { return isStride(at); });
    (onStrides ? strideConstraints : sizeConstraints).push_back({&guard, std::move(symbols)});
  }
}

Status Binder::bindSizes(Call &call, std::span<const ArrayView> arguments,
                         std::optional<std::span<const ArrayView>> results) const {
  call.slots.reserve(signature.arguments.size() + signature.results.size());
  TW_CHECK(addSlots(call, signature.arguments, arguments, "argument"));
  if (results)
    TW_CHECK(addSlots(call, signature.results, *results, "result"));

  call.symbols.resize(sizeSources.size());
  for (const auto &[symbol, slot, dim] : sizeSources) {
    if (slot < call.slots.size() && call.slots[slot].parameter->isScalar) {
      TW_TRY(call.symbols[symbol], integerAt(call, slot));
    } else if (slot < call.slots.size()) {
      call.symbols[symbol] = call.slots[slot].array.shape[dim];
    } else if (slot != kNowhere) {
      return fail(ErrorKind::Shape, "the arguments of '{}' do not tell the size '{}' of its {}",
                  signature.name, signature.symbols[symbol], describe(signature, slot))
          .note("fix that size when you compile, or pass the result's array");
    }
  }

  for (size_t slot = 0; slot < call.slots.size(); ++slot) {
    const auto &[parameter, array, needsCopy] = call.slots[slot];
    for (size_t dim = 0; dim < array.shape.size(); ++dim)
      if (array.shape[dim] < 0 || array.shape[dim] != parameter->shape[dim].evaluate(call.symbols))
        return wrongSize(call, slot, dim);
    if (results)
      TW_CHECK(checkMemory(call, slot));
  }
  for (const auto &[guard, symbols] : sizeConstraints)
    if (!guard->holds(call.symbols))
      return brokenConstraint(call, *guard, symbols);
  return {};
}

Failure Binder::wrongSize(const Call &call, size_t slot, size_t dim) const {
  Error error = Status(wrongShape(signature, slot, call.slots[slot].array)).error();
  for (const int symbol : parameterAt(signature, slot).shape[dim].symbols())
    if (!isStride(symbol))
      error.notes.push_back(fmt::format("{} is {}, from axis {} of {}", signature.symbols[symbol],
                                        call.symbols[symbol], sizeSources[symbol].dim,
                                        describe(signature, sizeSources[symbol].slot)));
  return Failure(std::move(error));
}

Status Binder::bindStrides(Call &call) const {
  // A stride that is never stepped over stays 0, which is a multiple of anything.
  bool anyCopy = false;
  for (const auto &[symbol, slot, dim] : strideOccurrences) {
    if (call.slots[slot].array.shape[dim] > 1)
      call.symbols[symbol] = call.slots[slot].array.strides[dim];
    anyCopy |= call.slots[slot].needsCopy;
  }
  // The strides of one array's copy may make a misfit of another array that shares them.
  for (anyCopy |= markMisfits(call); anyCopy; anyCopy = markMisfits(call))
    chooseStridesOfCopies(call);
  for (const auto &[guard, symbols] : strideConstraints)
    if (!guard->holds(call.symbols))
      return brokenConstraint(call, *guard, symbols);
  return {};
}

/// Returns whether it marked any more.
bool Binder::markMisfits(Call &call) const {
  bool marked = false;
  const auto mark = [&](Slot &slot) { marked |= !std::exchange(slot.needsCopy, true); };
  for (Slot &slot : call.slots)
    if (!fits(slot, call.symbols))
      mark(slot);
  for (const auto &[guard, symbols] : strideConstraints)
    if (!guard->holds(call.symbols))
      for (const Occurrence &at : strideOccurrences)
        if (std::ranges::binary_search(symbols, at.symbol))
          mark(call.slots[at.slot]);
  return marked;
}

/// Each symbolic stride of a copy, from the last to the first, steps over all that has been laid
/// out so far, and is rounded up as the constraints ask.
void Binder::chooseStridesOfCopies(Call &call) const {
  for (const Occurrence &at : strideOccurrences)
    if (call.slots[at.slot].needsCopy)
      call.symbols[at.symbol] = 0;
  for (const Occurrence &at : strideOccurrences) {
    const auto &[parameter, array, needsCopy] = call.slots[at.slot];
    if (!needsCopy)
      continue;
    int64_t stride = 1;
    for (size_t dim = 0; dim < array.shape.size(); ++dim)
      if (dim != at.dim && array.shape[dim] > 1)
        stride += (array.shape[dim] - 1) * std::abs(parameter->strides[dim].evaluate(call.symbols));
    int64_t multiple = 1;
    for (const auto &[guard, symbols] : strideConstraints)
      if (guard->kind == Guard::Kind::MultipleOf && guard->left.asSymbol() == at.symbol)
        multiple = std::lcm(multiple, std::max<int64_t>(1, guard->right.evaluate(call.symbols)));
    call.symbols[at.symbol] = std::max(call.symbols[at.symbol], roundUp(stride, multiple));
  }
}

Result<std::vector<int64_t>> bindSymbols(const Signature &signature,
                                         std::span<const ArrayView> arguments) {
  Call call(signature);
  TW_CHECK(Binder(signature).bindSizes(call, arguments, std::nullopt));
  return std::vector(call.symbols.begin(), call.symbols.end());
}

Result<std::vector<std::vector<int64_t>>> resultShapes(const Signature &signature,
                                                       std::span<const ArrayView> arguments) {
  TW_TRY(const auto symbols, bindSymbols(signature, arguments));
  std::vector<std::vector<int64_t>> shapes;
  for (const Parameter &result : signature.results) {
    std::vector<int64_t> &shape = shapes.emplace_back();
    for (const SizeExpr &size : result.shape)
      shape.push_back(size.evaluate(symbols));
  }
  return shapes;
}

} // namespace tw::runtime
