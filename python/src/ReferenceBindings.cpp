// The reference evaluator, for tilewright.reference.
#include "Arrays.h"
#include "Bindings.h"
#include "reference/Reference.h"

#include <nanobind/stl/string.h>

namespace tw::python {
namespace {

/// The fields of tilewright.reference.Verdict.
nb::tuple check(const graph::Program &program, nb::handle arguments, nb::handle results,
                bool allowTf32, bool allowRunningSums) {
  HostOperands inputs(arguments), outputs(results);
  reference::Verdict verdict = unwrapWithoutForks([&] {
    return reference::check(program, inputs.views, outputs.views, {allowTf32, allowRunningSums});
  });
  return nb::make_tuple(verdict.passed, verdict.worstError, verdict.tolerance, verdict.message);
}

void evaluate(const graph::Program &program, nb::handle arguments, nb::handle results) {
  HostOperands inputs(arguments), outputs(results);
  unwrapWithoutForks([&] { return reference::evaluate(program, inputs.views, outputs.views); });
}

void poison(nb::handle object) {
  Arena arena;
  Array array = readHostArray(object, arena);
  if (!array.isWritable)
    raise(fail(ErrorKind::Input, "the array is read-only"));
  reference::poison(array.view);
}

} // namespace

void bindReference(nb::module_ &module) {
  module.def("check", &check);
  module.def("evaluate", &evaluate);
  module.def("poison", &poison);
}

} // namespace tw::python
