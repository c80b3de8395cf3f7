#include "Arrays.h"
#include "Bindings.h"
#include "Framework.h"
#include "NumPy.h"
#include "support/Signature.h"

namespace tw::python {

std::optional<Array> tryReadArray(nb::handle object, Arena &arena) {
  if (isNumPyArray(object))
    return readNumPyArray(object, arena);
  if (const Framework *framework = Framework::of(object))
    return framework->read(object, arena);
  return std::nullopt;
}

Array readArray(nb::handle object, Arena &arena) {
  std::optional<Array> array = tryReadArray(object, arena);
  if (!array)
    raise(fail(ErrorKind::Type, "expected an array, but got a {}", nb::inst_name(object).c_str()));
  return std::move(*array);
}

Array readHostArray(nb::handle object, Arena &arena) {
  Array array = readArray(object, arena);
  if (!array.place.isHost())
    raise(fail(ErrorKind::Device, "expected an array on the host, but it is on {}",
               array.place.name()));
  return array;
}

Array scalarArray(double value, Arena &arena) {
  double &stored = arena.take<double>(1).front() = value;
  return {.view = {.data = &stored, .type = ElementType::F64}};
}

HostOperands::HostOperands(nb::handle sequence) {
  for (nb::handle item : sequence) {
    arrays.push_back(PyFloat_Check(item.ptr()) ? scalarArray(PyFloat_AsDouble(item.ptr()), arena)
                                               : readHostArray(item, arena));
    views.push_back(arrays.back().view);
  }
}

namespace {

nb::tuple tupleOf(std::span<const int64_t> numbers) {
  nb::list list;
  for (int64_t number : numbers)
    list.append(number);
  return nb::tuple(list);
}

/// The fields of tilewright._layout.ArrayInfo, and then the address.
nb::tuple describe(nb::handle object) {
  Arena arena;
  Array array = readArray(object, arena);
  auto address = reinterpret_cast<uintptr_t>(array.view.data);
  int alignment = address % kVectorAlignment == 0 ? kVectorAlignment : bytesOf(array.view.type);
  return nb::make_tuple(
      array.view.type, tupleOf(array.view.shape), tupleOf(array.view.strides), alignment,
      array.place.isHost() ? nb::none() : nb::object(nb::str(array.place.name().c_str())), address);
}

} // namespace

void bindArrays(nb::module_ &module) {
  module.attr("VECTOR_ALIGNMENT") = kVectorAlignment;
  module.def("describe", &describe);
  module.def(
      "is_array", [](nb::handle object) { return isNumPyArray(object) || Framework::of(object); },
      nb::arg().none());
  module.def("host_view", [](nb::handle object) {
    Arena arena;
    Array array = readHostArray(object, arena);
    return wrapInNumPy(array.view, std::move(array.owner));
  });
}

} // namespace tw::python
