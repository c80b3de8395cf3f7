// The graph builder and what it is built from: sizes, parameters and signatures.
#include "Bindings.h"
#include "NumPy.h"
#include "graph/Builder.h"
#include "support/SizeBounds.h"

#include <nanobind/operators.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

using graph::Builder;
using graph::Value;
using Numbers = std::vector<int64_t>;

void bindSignature(nb::module_ &module) {
  nb::class_<SizeExpr>(module, "SizeExpr")
      .def(nb::init_implicit<int64_t>())
      .def(nb::self + nb::self)
      .def(nb::self * nb::self)
      .def(nb::self == nb::self) // NOLINT(misc-redundant-expression)
      .def("__floordiv__", [](const SizeExpr &a, const SizeExpr &b) { return floorDiv(a, b); })
      .def("lesser", &lesser)
      .def("greater", &greater)
      .def_prop_ro("constant", &SizeExpr::constant)
      .def_prop_ro("symbols", &SizeExpr::symbols)
      .def("evaluate", [](const SizeExpr &size, const Numbers &at) { return size.evaluate(at); })
      .def("text", [](const SizeExpr &size, const std::vector<std::string> &names) {
        return size.str(names);
      });
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("dtype", &Parameter::type)
      .def_ro("shape", &Parameter::shape)
      .def_ro("is_scalar", &Parameter::isScalar)
      .def_ro("symbol", &Parameter::symbol)
      .def_ro("tied_argument", &Parameter::tiedArgument);
  nb::class_<Signature>(module, "Signature")
      .def_ro("name", &Signature::name)
      .def_ro("symbols", &Signature::symbols)
      .def_ro("arguments", &Signature::arguments)
      .def_ro("results", &Signature::results);
  nb::class_<graph::Program>(module, "Program").def_ro("signature", &graph::Program::signature);
}

void bindLeaves(nb::class_<Builder> &builder) {
  builder
      .def("argument",
           [](Builder &self, std::string name, ElementType type, Shape shape, Shape strides,
              int alignment) {
             return unwrap(self.argument(
                 {std::move(name), type, std::move(shape), std::move(strides), alignment}));
           })
      .def("scalar_argument",
           [](Builder &self, std::string name) {
             return unwrap(self.argument(
                 {.name = std::move(name), .type = ElementType::F64, .isScalar = true}));
           })
      .def("literal_float", &Builder::literalFloat)
      .def("literal_integer", &Builder::literalInteger)
      .def("literal_unsigned", &Builder::literalUnsigned)
      .def("literal_bool", &Builder::literalBool)
      .def("size", &Builder::size)
      .def("constant", [](Builder &self, nb::handle array) {
        Arena arena;
        return self.constant(readHostArray(array, arena).view);
      });
}

} // namespace

void bindGraph(nb::module_ &module) {
  bindSignature(module);
  nb::class_<Value>(module, "Value")
      .def_prop_ro("dtype", &Value::type)
      .def_prop_ro("shape", &Value::shape, nb::rv_policy::copy)
      .def_prop_ro("is_weak", &Value::isWeak);

  nb::class_<Builder> builder(module, "Builder");
  builder
      .def("__init__",
           [](Builder *self, const std::string &name) {
             unwrap(checkRoomToCompile());
             new (self) Builder(name);
           })
      .def("set_location", [](Builder &self, std::string file, int line,
                              int column) { self.setLocation({std::move(file), line, column}); })
      .def("symbol", &Builder::symbol)
      .def("refuse_if",
           [](Builder &self, Value condition, const std::string &message) {
             unwrap(self.refuseIf(condition, message));
           })
      .def("result", [](Builder &self, Value value) { unwrap(self.result(value)); })
      .def("finish", [](Builder &self) { return unwrap(std::move(self).finish()); });
  bindLeaves(builder);

  module.def("promote_types",
             [](ElementType a, ElementType b) { return unwrap(graph::promoteTypes(a, b)); });
  module.def("promote_with_weak", &graph::promoteWithWeak);
  nb::dict arities;
  for (const graph::ElementwiseFunction &function : graph::elementwiseFunctions())
    arities[nb::cast(function.name)] = function.arity;
  module.attr("ELEMENTWISE_ARITIES") = arities;
}

} // namespace tw::python
