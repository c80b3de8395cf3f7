#include "Bindings.h"
#include "NumPy.h"

NB_MODULE(_native, module) {
  using namespace tw::python;
  // Traced functions and their modules are often still alive when the interpreter ends.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = TILEWRIGHT_VERSION;
  importNumPy();
  bindArrays(module);
  bindGraph(module);
  bindOperators(module);
  bindCompiler(module);
  bindSchedules(module);
  bindProfiler(module);
  bindTuner(module);
  bindRuntime(module);
  bindReference(module);
  bindSimulator(module);
  bindDispatcher(module);
}
