#include "Guards.h"

#include <algorithm>

namespace tw::python {

Guards::Guards(nb::handle sequence) {
  for (nb::handle guard : sequence) {
    auto field = [&](int index) { return PyTuple_GetItem(guard.ptr(), index); };
    guards.push_back({static_cast<Kind>(PyLong_AsLong(field(0))), field(1), field(2), field(3)});
  }
}

bool Guards::hold() const { return std::ranges::all_of(guards, &Guard::holds); }

bool Guards::Guard::holds() const {
  if (kind == Kind::Length)
    return PyObject_Size(holder) == PyLong_AsSsize_t(expected);
  if (kind == Kind::Predicate)
    return nb::handle(holder)().ptr() == Py_True;
  nb::object value =
      nb::steal(kind == Kind::Item ? PyObject_GetItem(holder, key) : PyObject_GetAttr(holder, key));
  if (!value.is_valid()) // it has been deleted
    PyErr_Clear();
  return value.ptr() == expected;
}

} // namespace tw::python
