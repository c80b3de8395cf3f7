// Gives kernels copies of the arrays that they cannot use in place.
#pragma once

#include "runtime/AlignedBuffer.h"
#include "runtime/Call.h"

#include <algorithm>
#include <vector>

namespace tw::runtime {

/// The memory that a call's arrays are in.
class ArrayMemory {
public:
  virtual ~ArrayMemory() = default;
  /// Aligned to kBufferAlignment. It lasts until the end of the call.
  virtual Result<std::byte *> allocate(size_t bytes) = 0;
  virtual Status copy(const ArrayView &to, const ArrayView &from) = 0;
};

class HostMemory final : public ArrayMemory {
public:
  Result<std::byte *> allocate(size_t bytes) override;
  Status copy(const ArrayView &to, const ArrayView &from) override;
  /// Ends a call. Unless it took much, the next one gets its memory: fresh pages cost more than the
  /// copy into them.
  void recycle();

private:
  std::vector<AlignedBuffer> buffers;
  size_t buffersTaken = 0;
  size_t bytesTaken = 0;
};

/// Marks copies so that no result shares memory with an argument or with another result.
void markOverlaps(Call &call);

/// Copies its argument to each result that is updated in place, unless they are one array.
Status startUpdatedResults(Call &call, ArrayMemory &memory);

/// Puts a copy in the compiled layout in place of each array that needs one, and fills those of the
/// arguments. Returns the slots as they were.
Result<std::vector<Slot>> substituteCopies(Call &call, ArrayMemory &memory);
/// Copies the results that were substituted back to the `original` arrays, in order.
Status copyResultsBack(const Call &call, std::span<const Slot> original, ArrayMemory &memory);

/// Calls `run`, which returns a Status, while `call` holds only arrays that kernels can use.
template <typename Run>
Status withUsableArrays(Call &call, ArrayMemory &memory, Run run) {
  if (std::ranges::none_of(call.slots, &Slot::needsCopy))
    return run();
  TW_TRY(const auto original, substituteCopies(call, memory));
  TW_CHECK(run());
  return copyResultsBack(call, original, memory);
}

} // namespace tw::runtime
