// How to serve the calls that share a key: the code, the order of its operands, and the results to
// allocate. It is read once from a tilewright._plan.Plan, which explains the fields.
#pragma once

#include "Call.h"
#include "Guards.h"
#include "runtime/Executable.h"

namespace tw::python {

class Framework;

/// The keywords that belong to us, and not to the function. Each is null if it was not given.
struct CallKeywords {
  nb::handle out;
  nb::handle stream;
};

class Plan {
public:
  /// Adds the captured arrays to `call`.
  Plan(nb::object description, Call &call);

  /// Whether nothing that the trace read has changed. If so, adds the captured arrays to `call`.
  bool prepare(Call &call) const;
  nb::object run(Call &call, CallKeywords keywords) const;

  /// Owns every Python object that the plan points to.
  nb::object description;

private:
  struct ResultLayout {
    ElementType type;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    size_t bytes;
    /// The operand that it is written to, if the function writes a memref.
    std::optional<size_t> operand;
  };
  /// The results of one call.
  struct Results {
    std::pmr::vector<nb::object> objects;
    std::pmr::vector<ArrayView> views;
  };

  void readResultLayouts();
  void allocateOnHost(const ResultLayout &layout, Results &results) const;
  void addDestination(nb::handle object, Call &call, Results &results) const;
  Results gatherResults(Call &call, CallKeywords keywords) const;
  void runOnGpu(std::span<const ArrayView> arguments, std::span<const ArrayView> results,
                nb::handle stream) const;

  const runtime::Executable &executable;
  Guards guards;
  std::vector<size_t> order;
  std::vector<nb::handle> captured;
  std::vector<int64_t> capturedKey;
  std::vector<ResultLayout> layouts;
  const Framework *framework = nullptr; // null for NumPy
  nb::handle tree;                      // None for a single result
  nb::handle gpuMemory;                 // None for host arrays
  runtime::Place place;
};

} // namespace tw::python
