#include "NumPy.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <bit>

namespace tw::python {
namespace {

/// By element type. They are never released. Those of ml_dtypes, which is slow to import, are null
/// until a program has or needs one.
std::array<PyArray_Descr *, kElementInfo.size()> descriptors;

bool isFromMlDtypes(ElementType type) { return type == ElementType::BF16 || isFloat8(type); }

PyArray_Descr *descriptorOf(ElementType type) {
  PyArray_Descr *&descriptor = descriptors[static_cast<size_t>(type)];
  if (descriptor == nullptr) {
    nb::object dtype =
        nb::module_::import_("tilewright._dtypes").attr("named")(std::string(nameOf(type)).c_str());
    descriptor = reinterpret_cast<PyArray_Descr *>(dtype.release().ptr());
  }
  return descriptor;
}

/// Until then nothing can be of its types.
bool isMlDtypesImported() {
  return PyDict_GetItemString(PyImport_GetModuleDict(), "ml_dtypes") != nullptr;
}

std::optional<ElementType> elementTypeOfDescriptor(PyArray_Descr *descriptor) {
  if (auto found = std::ranges::find(descriptors, descriptor); found != descriptors.end())
    return static_cast<ElementType>(found - descriptors.begin());
  // Perhaps it is the first of its type, another spelling, or in another byte order.
  for (size_t index = 0; index < descriptors.size(); ++index)
    if (const auto type = static_cast<ElementType>(index);
        (!isFromMlDtypes(type) || isMlDtypesImported()) &&
        PyArray_EquivTypenums(descriptorOf(type)->type_num, descriptor->type_num))
      return type;
  return std::nullopt;
}

/// Whether a view can describe the array: strides are whole elements, in this machine's byte order.
bool isViewable(PyArrayObject *array, int elementBytes) {
  npy_intp strideBits = 0;
  for (int dimension = 0; dimension < PyArray_NDIM(array); ++dimension)
    strideBits |= PyArray_STRIDE(array, dimension);
  return (strideBits & (elementBytes - 1)) == 0 && PyArray_ISNOTSWAPPED(array);
}

Array readCopy(nb::handle object, PyArray_Descr *descriptor, Arena &arena) {
  Py_XINCREF(reinterpret_cast<PyObject *>(descriptor));
  nb::object copy = stealOrThrow(PyArray_FromAny(
      object.ptr(), descriptor, 0, 0, NPY_ARRAY_ENSURECOPY | NPY_ARRAY_C_CONTIGUOUS, nullptr));
  Array array = readNumPyArray(copy, arena);
  array.isWritable = false;
  return array;
}

} // namespace

void importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

bool isExactNumPyArray(nb::handle object) { return PyArray_CheckExact(object.ptr()); }

bool isNumPyScalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

bool isNumPyArray(nb::handle object) {
  return PyArray_Check(object.ptr()) || PyArray_IsScalar(object.ptr(), Floating) ||
         (isNumPyScalar(object) && isMlDtypesImported() &&
          Py_TYPE(object.ptr()) == descriptorOf(ElementType::BF16)->typeobj);
}

Array readNumPyArray(nb::handle object, Arena &arena) {
  if (!PyArray_Check(object.ptr()))
    return readCopy(object, nullptr, arena);
  auto *array = reinterpret_cast<PyArrayObject *>(object.ptr());
  std::optional<ElementType> type = elementTypeOfDescriptor(PyArray_DESCR(array));
  if (!type)
    raise(fail(ErrorKind::Type, "arrays of {} are not supported",
               nb::str(nb::object(object.attr("dtype"))).c_str()));
  if (!isViewable(array, bytesOf(*type)))
    return readCopy(object, descriptorOf(*type), arena);

  size_t rank = PyArray_NDIM(array);
  std::span<int64_t> numbers = arena.take<int64_t>(2 * rank);
  int shift = std::countr_zero(static_cast<unsigned>(bytesOf(*type)));
  for (size_t dimension = 0; dimension < rank; ++dimension) {
    numbers[dimension] = PyArray_DIMS(array)[dimension];
    numbers[rank + dimension] = PyArray_STRIDES(array)[dimension] >> shift;
  }
  return {.view = {PyArray_DATA(array), *type, numbers.first(rank), numbers.last(rank)},
          .isWritable = PyArray_ISWRITEABLE(array) != 0,
          .owner = nb::borrow(object)};
}

nb::object wrapInNumPy(const ArrayView &view, nb::object owner) {
  std::vector<npy_intp> byteStrides;
  for (int64_t stride : view.strides)
    byteStrides.push_back(stride * bytesOf(view.type));
  auto *descriptor = reinterpret_cast<PyArray_Descr *>(dtypeOf(view.type).inc_ref().ptr());
  nb::object array = stealOrThrow(PyArray_NewFromDescr(
      &PyArray_Type, descriptor, static_cast<int>(view.shape.size()), view.shape.data(),
      byteStrides.empty() ? nullptr : byteStrides.data(), view.data, NPY_ARRAY_WRITEABLE, nullptr));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()), owner.release().ptr()))
    throw nb::python_error();
  return array;
}

nb::handle dtypeOf(ElementType type) { return reinterpret_cast<PyObject *>(descriptorOf(type)); }

std::optional<ElementType> elementTypeOf(nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr()))
    return std::nullopt;
  return elementTypeOfDescriptor(reinterpret_cast<PyArray_Descr *>(dtype.ptr()));
}

} // namespace tw::python
