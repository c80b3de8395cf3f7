// From error values to Python's exceptions.
#pragma once

#include "support/Error.h"
#include "support/Forks.h"
#include "support/OutOfMemory.h"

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

/// Other Python threads go on while one lives.
class WithoutGil {
public:
  WithoutGil() : state(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil &) = delete;
  ~WithoutGil();

private:
  PyThreadState *state;
};

/// Runs `action`, which returns a Result, while other Python threads go on.
template <typename Action>
auto unwrapWithoutGil(Action &&action) {
  return unwrap([&] {
    const WithoutGil withoutGil;
    return action();
  }());
}

/// The same, for work that takes locks, and never the GIL. A fork waits for it, as does the exit.
template <typename Action>
auto unwrapWithoutForks(Action &&action) {
  return unwrapWithoutGil([&] {
    const NoForks noForks;
    return action();
  });
}

/// The same, for work that uses MLIR.
template <typename Action>
auto unwrapCompiler(Action &&action) {
  unwrap(checkRoomToCompile());
  return unwrapWithoutForks(action);
}

/// Makes a failed `new` the pending exception.
void setOutOfMemory();

/// Takes over the new reference from a call of Python's C API, or throws that call's exception.
inline nb::object stealOrThrow(PyObject *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(object);
}

} // namespace tw::python
