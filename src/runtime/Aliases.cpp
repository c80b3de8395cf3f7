#include "runtime/Aliases.h"

#include "runtime/Layout.h"

namespace tw::runtime {
namespace {

/// Its addresses, without the dimensions that step by multiples of `period` bytes.
Extent addressesWithin(const ArrayView &array, int64_t period) {
  const auto origin = reinterpret_cast<intptr_t>(array.data);
  Extent extent{origin, origin + bytesOf(array.type)};
  for (size_t dim = 0; dim < array.shape.size(); ++dim)
    if (const int64_t step = array.strides[dim] * bytesOf(array.type); step % period != 0)
      (step < 0 ? extent.begin : extent.end) += (array.shape[dim] - 1) * step;
  return extent;
}

/// Whether they keep to different parts of each `period` bytes, as columns of a matrix do.
bool takeTurns(const ArrayView &a, const ArrayView &b, int64_t period) {
  const Extent first = addressesWithin(a, period);
  const Extent second = addressesWithin(b, period);
  const int64_t distance = ((second.begin - first.begin) % period + period) % period;
  return first.bytes() <= distance && distance + second.bytes() <= period;
}

bool mayShareElements(const ArrayView &a, const ArrayView &b) {
  const Extent first = extentOf(a);
  const Extent second = extentOf(b);
  const int64_t distance = reinterpret_cast<intptr_t>(b.data) - reinterpret_cast<intptr_t>(a.data);
  if (std::max(first.begin, second.begin + distance) >= std::min(first.end, second.end + distance))
    return false;
  for (const ArrayView *array : {&a, &b})
    for (const int64_t stride : array->strides)
      if (stride != 0 && takeTurns(a, b, std::abs(stride) * bytesOf(array->type)))
        return false;
  return true;
}

/// Whether they are one array, for the caller and in the layouts that kernels get.
bool areOneArray(const Call &call, const Slot &a, const Slot &b) {
  if (a.array.data != b.array.data || a.array.type != b.array.type ||
      !std::ranges::equal(a.array.shape, b.array.shape))
    return false;
  for (size_t dim = 0; dim < a.array.shape.size(); ++dim)
    if (a.array.shape[dim] > 1 && (a.array.strides[dim] != b.array.strides[dim] ||
                                   a.parameter->strides[dim].evaluate(call.symbols) !=
                                       b.parameter->strides[dim].evaluate(call.symbols)))
      return false;
  return true;
}

/// The slot that kernels use for an argument.
size_t slotInUse(const Call &call, size_t argument) {
  for (size_t slot = call.signature.arguments.size(); slot < call.slots.size(); ++slot)
    if (const Parameter &result = *call.slots[slot].parameter;
        result.isUpdatedInPlace && std::cmp_equal(*result.tiedArgument, argument))
      return slot;
  return argument;
}

} // namespace

Result<Aliases> findAliases(Call &call) {
  Aliases aliases(call.memory());
  for (size_t owner = call.signature.arguments.size(); owner < call.slots.size(); ++owner) {
    const Parameter &result = *call.slots[owner].parameter;
    if (!result.isUpdatedInPlace || std::ranges::count(aliases, owner, &Alias::borrower) > 0)
      continue;
    const Slot &written = call.slots[*result.tiedArgument];
    for (size_t index = 0; index < call.signature.arguments.size(); ++index) {
      const Slot &other = call.slots[index];
      if (&other == &written || other.parameter->isScalar ||
          !mayShareElements(written.array, other.array))
        continue;
      if (!areOneArray(call, written, other))
        return fail(ErrorKind::Input, "'{}' writes its argument '{}', which may overlap '{}'",
                    call.signature.name, written.parameter->name, other.parameter->name)
            .note("pass a copy of one; they can share memory only as one array in one layout");
      aliases.push_back({slotInUse(call, index), owner});
    }
  }
  return aliases;
}

} // namespace tw::runtime
