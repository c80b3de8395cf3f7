// Looks at the arrays of NumPy, PyTorch, JAX and other DLPack producers, without copying them.
#pragma once

#include "Errors.h"
#include "runtime/Place.h"
#include "support/ArrayView.h"

#include <dlpack/dlpack.h>

#include <memory_resource>
#include <optional>
#include <vector>

namespace tw::python {

/// Memory for the length of one call. An ordinary call fits in it, and never touches the heap.
class Arena : public std::pmr::monotonic_buffer_resource {
public:
  Arena() : monotonic_buffer_resource(storage, sizeof storage) {}

  template <typename T>
  std::span<T> take(size_t count) {
    return {static_cast<T *>(allocate(count * sizeof(T), alignof(T))), count};
  }

private:
  alignas(std::max_align_t) std::byte storage[4096];
};

struct Array {
  /// Its shape and strides lie in an arena.
  ArrayView view;
  runtime::Place place;
  bool isWritable = false;
  /// Keeps the elements alive.
  nb::object owner;
};

/// Nothing, if `object` is not an array.
std::optional<Array> tryReadArray(nb::handle object, Arena &arena);
Array readArray(nb::handle object, Arena &arena);
Array readHostArray(nb::handle object, Arena &arena);
/// A Python float, as the runtime and the reference take it.
Array scalarArray(double value, Arena &arena);

/// Of arrays and floats. The elements must not be read, since nothing keeps them alive.
inline std::vector<ArrayView> layoutsOf(nb::handle operands, Arena &arena) {
  std::vector<ArrayView> views;
  for (nb::handle operand : operands)
    views.push_back(PyFloat_Check(operand.ptr())
                        ? scalarArray(PyFloat_AsDouble(operand.ptr()), arena).view
                        : readArray(operand, arena).view);
  return views;
}

/// Host arrays and floats, with their views side by side.
class HostOperands {
public:
  explicit HostOperands(nb::handle sequence);
  std::vector<ArrayView> views;

private:
  Arena arena;
  std::vector<Array> arrays;
};

} // namespace tw::python
