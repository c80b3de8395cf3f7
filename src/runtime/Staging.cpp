#include "runtime/Staging.h"

#include "runtime/Layout.h"
#include "runtime/Module.h"

namespace tw::runtime {
namespace {

/// An array for `slot` in the layout that the code was compiled for.
Result<ArrayView> allocateCopy(Call &call, const Slot &slot, ArrayMemory &memory) {
  const size_t rank = slot.array.shape.size();
  const std::span strides(std::pmr::polymorphic_allocator<int64_t>(call.memory()).allocate(rank),
                          rank);
  for (size_t dim = 0; dim < rank; ++dim)
    strides[dim] = slot.parameter->strides[dim].evaluate(call.symbols);
  ArrayView copy{.type = slot.array.type, .shape = slot.array.shape, .strides = strides};

  // A layout that repeats elements, as a broadcast does, holds only arrays that repeat them alike.
  bool sameLayout = true;
  for (size_t dim = 0; dim < rank; ++dim)
    sameLayout &= copy.shape[dim] == 1 || strides[dim] == slot.array.strides[dim];
  if (!sameLayout && !hasDistinctElements(copy))
    return fail(ErrorKind::Shape,
                "'{}' was compiled for a '{}' that repeats its elements, with strides {}",
                call.signature.name, slot.parameter->name,
                formatShape(slot.parameter->strides, call.signature.symbols))
        .note("compile it for a contiguous array");

  const Extent extent = extentOf(copy);
  const int64_t lead = roundUp(-extent.begin, kBufferAlignment);
  TW_TRY(std::byte *const start, memory.allocate(lead + extent.end));
  copy.data = start + lead;
  return copy;
}

bool hasElements(const Slot &slot) { return extentOf(slot.array).bytes() > 0; }

/// Whether kernels update `result` in place, and it is the very array of the slot at `index`.
bool isUpdateOf(const Call &call, const Slot &result, size_t index) {
  const ArrayView &other = call.slots[index].array;
  return result.parameter->isUpdatedInPlace &&
         *result.parameter->tiedArgument == static_cast<int>(index) &&
         result.array.data == other.data && std::ranges::equal(result.array.strides, other.strides);
}

} // namespace

Result<std::byte *> HostMemory::allocate(size_t bytes) {
  buffers.resize(std::max(buffers.size(), buffersTaken + 1));
  TW_CHECK(buffers[buffersTaken].reserve(bytes));
  bytesTaken += bytes;
  return buffers[buffersTaken++].data();
}

void HostMemory::recycle() {
  constexpr size_t kMostKeptBytes = size_t{32} << 20;
  if (buffersTaken > 0)
    buffers.resize(bytesTaken <= kMostKeptBytes ? buffersTaken : 0);
  buffersTaken = bytesTaken = 0;
}

Status HostMemory::copy(const ArrayView &to, const ArrayView &from) {
  copyOnHost(to, from);
  return {};
}

void markOverlaps(Call &call) {
  struct Addresses {
    uintptr_t begin;
    uintptr_t end;
    size_t slot;
  };
  std::pmr::vector<Addresses> spans(call.memory());
  spans.reserve(call.slots.size());
  for (size_t index = 0; index < call.slots.size(); ++index) {
    const Slot &slot = call.slots[index];
    const auto origin = reinterpret_cast<uintptr_t>(slot.array.data);
    const Extent extent = slot.parameter->isScalar ? Extent() : extentOf(slot.array);
    if (extent.bytes() > 0)
      spans.push_back({origin + extent.begin, origin + extent.end, index});
  }
  std::ranges::sort(spans, {}, &Addresses::begin);

  // Of two results, the later is copied back last, and so wins. Both need a copy, or the earlier
  // one could still be copied back over a later one that was written in place.
  const size_t firstResult = call.signature.arguments.size();
  for (auto low = spans.begin(); low != spans.end(); ++low)
    for (auto high = low + 1; high != spans.end() && high->begin < low->end; ++high)
      if (const auto [earlier, later] = std::minmax(low->slot, high->slot);
          later >= firstResult && !isUpdateOf(call, call.slots[later], earlier)) {
        call.slots[earlier].needsCopy = true;
        call.slots[later].needsCopy |= earlier >= firstResult;
      }
}

Status startUpdatedResults(Call &call, ArrayMemory &memory) {
  for (const Slot &result : call.results())
    if (const std::optional<int> tied = result.parameter->tiedArgument;
        result.parameter->isUpdatedInPlace && hasElements(result) &&
        !isUpdateOf(call, result, *tied))
      TW_CHECK(memory.copy(result.array, call.slots[*tied].array));
  return {};
}

Result<std::vector<Slot>> substituteCopies(Call &call, ArrayMemory &memory) {
  for (Slot &slot : call.slots)
    slot.needsCopy &= hasElements(slot);
  std::vector<Slot> original(call.slots.begin(), call.slots.end());
  for (size_t index = 0; index < original.size(); ++index) {
    if (!original[index].needsCopy)
      continue;
    TW_TRY(call.slots[index].array, allocateCopy(call, original[index], memory));
    if (index < call.signature.arguments.size())
      TW_CHECK(memory.copy(call.slots[index].array, original[index].array));
  }
  return original;
}

Status copyResultsBack(const Call &call, std::span<const Slot> original, ArrayMemory &memory) {
  for (size_t index = call.signature.arguments.size(); index < original.size(); ++index)
    if (original[index].needsCopy)
      TW_CHECK(memory.copy(original[index].array, call.slots[index].array));
  return {};
}

} // namespace tw::runtime
