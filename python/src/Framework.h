// An array library other than NumPy, whose arrays cross by DLPack. This is the quick half of
// tilewright._frameworks.Framework, which knows the libraries themselves.
#pragma once

#include "Arrays.h"
#include "ResultMemory.h"

namespace tw::python {

struct ExchangeApi;

class Framework {
public:
  /// Null if `object` is not a DLPack producer. The result lives as long as the process.
  static const Framework *of(nb::handle object);
  /// The quick test, which knows only the types that of() has seen.
  static const Framework *ofKnownType(nb::handle object);
  /// From the Python half.
  static const Framework &from(nb::handle pythonHalf);

  Array read(nb::handle object, Arena &arena) const;
  /// A host array of this library over `view`. It takes over `memory`, which holds the elements.
  nb::object wrap(const ArrayView &view, ResultMemory *memory) const;
  /// Tells the library that we are changing one of its arrays.
  void noteWrite(nb::handle object) const;

private:
  explicit Framework(nb::handle pythonHalf);
  std::optional<Array> readDirectly(nb::handle object, Arena &arena) const;

  nb::object pythonHalf;
  const ExchangeApi *exchange = nullptr;
  bool isMutable;
};

} // namespace tw::python
