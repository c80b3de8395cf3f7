// From error values to Python's exceptions.
#pragma once

#include "support/Error.h"

#include <nanobind/nanobind.h>

namespace tw::python {

namespace nb = nanobind;

/// Throws the subclass of tw.Error for the error's kind. Needs the GIL.
[[noreturn]] void raise(const Error &error);
[[noreturn]] void raise(Failure &&failure);

template <typename T>
T unwrap(Result<T> result) {
  if (!result)
    raise(result.error());
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

/// Runs `action`, which returns a Result, while other Python threads go on.
template <typename Action>
auto unwrapWithoutGil(Action &&action) {
  return unwrap([&] {
    nb::gil_scoped_release release;
    return action();
  }());
}

/// Takes over the new reference from a call of Python's C API, or throws that call's exception.
inline nb::object stealOrThrow(PyObject *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(object);
}

} // namespace tw::python
