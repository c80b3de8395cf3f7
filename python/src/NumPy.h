// NumPy's arrays and types, through its C API: several times quicker than the buffer protocol.
#pragma once

#include "Arrays.h"

namespace tw::python {

void importNumPy();

/// The quick test, which leaves out subclasses.
bool isExactNumPyArray(nb::handle object);
bool isNumPyScalar(nb::handle object);
/// A float scalar such as np.float32(1) counts as an array without dimensions.
bool isNumPyArray(nb::handle object);
Array readNumPyArray(nb::handle object, Arena &arena);
/// An array over `view`, which keeps `owner` alive. Empty strides mean row-major.
nb::object wrapInNumPy(const ArrayView &view, nb::object owner);

nb::handle dtypeOf(ElementType type);
/// Nothing, unless `dtype` is the np.dtype of an element type.
std::optional<ElementType> elementTypeOf(nb::handle dtype);

} // namespace tw::python

/// In Python, an element type is an np.dtype.
template <>
struct nanobind::detail::type_caster<tw::ElementType> {
  NB_TYPE_CASTER(tw::ElementType, const_name("numpy.dtype"))

  // NOLINTNEXTLINE(readability-identifier-naming)
  bool from_python(handle source, uint32_t, cleanup_list *) noexcept {
    std::optional<tw::ElementType> type = tw::python::elementTypeOf(source);
    value = type.value_or(tw::ElementType::F32);
    return type.has_value();
  }

  // NOLINTNEXTLINE(readability-identifier-naming)
  static handle from_cpp(tw::ElementType type, rv_policy, cleanup_list *) noexcept {
    try {
      return tw::python::dtypeOf(type).inc_ref();
    } catch (python_error &error) { // from importing ml_dtypes
      error.restore();
      return {};
    }
  }
};
