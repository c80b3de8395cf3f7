// Whether the variables that a trace read still hold the same objects. tilewright._environment
// finds them.
#pragma once

#include "Errors.h"

#include <vector>

namespace tw::python {

class Guards {
public:
  /// From a sequence of tilewright._environment.Guard, which must outlive the result.
  explicit Guards(nb::handle sequence);

  bool hold() const;

private:
  /// `holder[key]`, `getattr(holder, key)` or `len(holder)`; or `holder()`, which must be true.
  enum class Kind { Item, Attribute, Length, Predicate };
  struct Guard {
    Kind kind;
    PyObject *holder;
    PyObject *key;
    PyObject *expected;

    bool holds() const;
  };

  std::vector<Guard> guards;
};

} // namespace tw::python
