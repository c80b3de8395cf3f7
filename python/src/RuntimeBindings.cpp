// Compiled modules, their functions, and the devices that they are loaded on.
#include "Arrays.h"
#include "Bindings.h"
#include "runtime/Executable.h"
#include "support/Files.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

using namespace tw::runtime;

nb::bytes bytesFrom(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// Checks arrays and floats against a signature.
std::vector<std::vector<int64_t>> shapesOfResults(const Signature &signature, nb::handle operands) {
  Arena arena;
  return unwrap(resultShapes(signature, layoutsOf(operands, arena)));
}

/// For each kernel: its name, its axes' names and sizes, and the schedules of its alternatives.
nb::list describeKernels(const Variant &variant) {
  nb::list kernels;
  for (const Step &step : variant.steps) {
    nb::list names, sizes, schedules;
    for (const runtime::Axis &axis : step.axes) {
      names.append(axis.name);
      sizes.append(SizeExpr(axis.size));
    }
    for (const Alternative &alternative : step.alternatives)
      schedules.append(alternative.schedule);
    kernels.append(nb::make_tuple(step.name, names, sizes, schedules));
  }
  return kernels;
}

void bindModule(nb::module_ &module) {
  nb::class_<Variant>(module, "Variant")
      .def_prop_ro("target", [](const Variant &self) { return self.target.str(); })
      .def_prop_ro("code", [](const Variant &self) { return bytesFrom(self.code); })
      .def_prop_ro("tile_bytecode",
                   [](const Variant &self) { return bytesFrom(self.tileBytecode); })
      .def_prop_ro("portable_code",
                   [](const Variant &self) { return bytesFrom(self.portableCode); })
      .def_prop_ro("kernels", &describeKernels);
  nb::class_<Function>(module, "Function")
      .def_ro("signature", &Function::signature)
      .def_ro("variants", &Function::variants);
  nb::class_<Module>(module, "Module")
      .def_static("load",
                  [](const std::filesystem::path &path) {
                    return unwrapWithoutForks([&] { return Module::fromFile(path); });
                  })
      .def("save",
           [](const Module &self, const std::filesystem::path &path) {
             unwrapWithoutForks([&] { return self.save(path); });
           })
      .def("function",
           [](const Module &self, const std::string &name) { return *unwrap(self.function(name)); })
      .def_prop_ro("function_names", [](const Module &self) {
        std::vector<std::string> names;
        for (const Function &function : self.functions())
          names.push_back(function.signature.name);
        return names;
      });
}

} // namespace

void bindRuntime(nb::module_ &module) {
  bindModule(module);
  nb::class_<Executable>(module, "Executable")
      .def_static("load", [](const Function &function, const std::string &device) {
        return unwrapWithoutForks([&] { return Executable::load(function, device); });
      });
  module.def("result_shapes", &shapesOfResults);
  module.def("resolve_target", [](const std::string &target, const std::string &device) {
    return unwrap(resolveTarget(target, device)).str();
  });
  module.def("describe_device",
             [](const std::string &name) { return unwrap(openDevice(name))->description(); });
  module.def("thread_count", &defaultThreadCount);
}

} // namespace tw::python
