// Checks arrays against a signature, and gives its symbols their values.
#pragma once

#include "runtime/Call.h"
#include "support/ArrayView.h"
#include "support/Signature.h"

#include <optional>
#include <span>
#include <vector>

namespace tw::runtime {

/// Checks the count, types, ranks and sizes of `arguments` and the constraints on sizes, and gives
/// a value for each symbol. A symbol that is only a stride is left 0.
Result<std::vector<int64_t>> bindSymbols(const Signature &signature,
                                         std::span<const ArrayView> arguments);

/// Checks `arguments` likewise, and gives the shape of each result.
Result<std::vector<std::vector<int64_t>>> resultShapes(const Signature &signature,
                                                       std::span<const ArrayView> arguments);

/// The same checks, prepared once for many calls.
class Binder {
public:
  /// `signature` must outlive the binder.
  explicit Binder(const Signature &signature);

  /// Checks `arguments` and `results`, and fills in `call` with them and with the values of the
  /// symbols that are sizes. With no `results`, it does so as far as the arguments tell.
  Status bindSizes(Call &call, std::span<const ArrayView> arguments,
                   std::optional<std::span<const ArrayView>> results) const;

  /// Marks the arrays of `call` that do not have the compiled layout as needing a copy, and gives
  /// the other symbols their values: the array's own strides, or those of its copy.
  Status bindStrides(Call &call) const;

private:
  /// A symbol that stands alone as a size or a stride.
  struct Occurrence {
    int symbol;
    size_t slot;
    size_t dim;
  };
  struct Constraint {
    const Guard *guard;
    std::vector<int> symbols;
  };

  bool isStride(int symbol) const { return sizeSources[symbol].slot == kNowhere; }
  Failure wrongSize(const Call &call, size_t slot, size_t dim) const;
  bool markMisfits(Call &call) const;
  void chooseStridesOfCopies(Call &call) const;

  static constexpr size_t kNowhere = SIZE_MAX;

  const Signature &signature;
  std::vector<Occurrence>
      sizeSources; // by symbol: the scalar that gives it, or where it is first a size
  std::vector<Occurrence> strideOccurrences;
  std::vector<Constraint> sizeConstraints;
  std::vector<Constraint> strideConstraints;
};

} // namespace tw::runtime
