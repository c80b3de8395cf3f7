#include "Call.h"
#include "Framework.h"
#include "NumPy.h"
#include "support/Signature.h"

#include <bit>

namespace tw::python {
namespace {

enum Tag : int64_t { ArrayTag, FloatTag, IntegerTag, StaticTag, TupleTag, ListTag, DictTag };

constexpr int kDeepestNesting = 64;

} // namespace

Call::Call() {
  key.reserve(64);
  operands.reserve(8);
  objects.reserve(8);
}

void Call::add(nb::handle value, int depth) {
  PyObject *object = value.ptr();
  if (isExactNumPyArray(value))
    return addArray(value, readNumPyArray(value, arena), nullptr);
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow)
      return addStatic(value);
    key.push_back(IntegerTag);
    key.push_back(number);
    return;
  }
  if (const Framework *framework = Framework::ofKnownType(value))
    return addArray(value, framework->read(value, arena), framework);
  if (PyFloat_Check(object)) {
    key.push_back(FloatTag);
    operands.push_back(scalarArray(PyFloat_AsDouble(object), arena));
    objects.push_back(nb::borrow(value));
    return;
  }
  if (PyTuple_Check(object) || PyList_Check(object) || PyDict_Check(object))
    return addContainer(value, depth);
  if (value.is_none() || PyBool_Check(object) || PyUnicode_Check(object))
    return addStatic(value);
  if (std::optional<Array> array = tryReadArray(value, arena))
    return addArray(value, std::move(*array), isNumPyArray(value) ? nullptr : Framework::of(value));
  addStatic(value);
}

void Call::addStatic(nb::handle value) {
  // An object without a hash matches no plan, and is refused when one is made for it.
  Py_hash_t valueHash = PyObject_Hash(value.ptr());
  if (valueHash == -1)
    PyErr_Clear();
  key.insert(key.end(), {StaticTag, reinterpret_cast<intptr_t>(value.type().ptr()), valueHash});
  statics.push_back(nb::borrow(value));
}

void Call::addArray(nb::handle object, Array &&array, const void *library) {
  const ArrayView &view = array.view;
  bool isAligned = reinterpret_cast<uintptr_t>(view.data) % kVectorAlignment == 0;
  key.push_back(ArrayTag | static_cast<int64_t>(view.type) << 8 | int64_t{isAligned} << 16 |
                static_cast<int64_t>(view.shape.size()) << 24 | int64_t{array.place.kind} << 40 |
                int64_t{array.place.ordinal} << 48);
  key.push_back(reinterpret_cast<intptr_t>(library));
  for (size_t dimension = 0; dimension < view.shape.size(); ++dimension) {
    key.push_back(view.shape[dimension]);
    key.push_back(view.strides[dimension]);
  }
  operands.push_back(std::move(array));
  objects.push_back(nb::borrow(object));
}

void Call::addContainer(nb::handle value, int depth) {
  if (depth == kDeepestNesting)
    raise(fail(ErrorKind::Input, "an argument is nested more than {} deep", kDeepestNesting));
  PyObject *object = value.ptr();
  if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object) && !PyDict_CheckExact(object))
    addStatic(value.type());
  Tag tag = PyTuple_Check(object) ? TupleTag : PyList_Check(object) ? ListTag : DictTag;
  key.push_back(tag | static_cast<int64_t>(nb::len(value)) << 8);
  if (tag == TupleTag) {
    for (nb::handle item : nb::borrow<nb::tuple>(value))
      add(item, depth + 1);
  } else if (tag == ListTag) {
    for (nb::handle item : nb::borrow<nb::list>(value))
      add(item, depth + 1);
  } else {
    for (auto [name, item] : nb::borrow<nb::dict>(value)) {
      addStatic(name);
      add(item, depth + 1);
    }
  }
}

uint64_t Call::hash() const {
  uint64_t state = 0;
  for (int64_t word : key)
    state = (std::rotl(state, 27) + static_cast<uint64_t>(word)) * 0x9e3779b97f4a7c15;
  return state;
}

} // namespace tw::python
