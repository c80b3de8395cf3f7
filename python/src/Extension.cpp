#include "Bindings.h"
#include "Errors.h"
#include "NumPy.h"

NB_MODULE(_native, module) {
  using namespace tw::python;
  // Traced functions and their modules are often still alive when the interpreter ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator([](const std::exception_ptr &exception, void *) {
    try {
      std::rethrow_exception(exception);
    } catch (const std::bad_alloc &) {
      setOutOfMemory();
    }
  });
  // A daemon thread that is compiling needs LLVM's static objects.
  Py_AtExit(tw::NoForks::awaitAll);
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
