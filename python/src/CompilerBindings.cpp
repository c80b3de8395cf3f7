// The front ends for files, and the compiler.
#include "Bindings.h"
#include "NumPy.h"
#include "compiler/Compiler.h"
#include "compiler/GpuModules.h"
#include "frontend/Load.h"
#include "runtime/Device.h"
#include "runtime/Handwritten.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

/// The programs of one file or one trace, which are compiled together.
struct Programs {
  explicit Programs(std::vector<graph::Program> programs = {}) : all(std::move(programs)) {}
  Programs(Programs &&) = default;

  std::vector<graph::Program> all;
};

void initializeOptions(CompileOptions *self, const std::vector<std::string> &targets,
                       std::map<std::string, int64_t> dims, const std::string &schedules,
                       const std::string &scheduleFile, bool allowTf32, bool useCache) {
  CompileOptions options{.dims = std::move(dims),
                         .allowTf32 = allowTf32,
                         .threads = runtime::defaultThreadCount(),
                         .useCache = useCache};
  for (const std::string &target : targets)
    options.targets.push_back(unwrap(Target::parse(target)));
  if (!schedules.empty())
    options.schedules = unwrap(parseSchedules(schedules, scheduleFile));
  new (self) CompileOptions(std::move(options));
}

Programs loadFile(const std::filesystem::path &path, std::string entry,
                  std::optional<ElementType> toyType, std::map<std::string, int64_t> dims) {
  return Programs(unwrapCompiler([&]() -> Result<std::vector<graph::Program>> {
    TW_TRY(frontend::Source source, frontend::readSource(path));
    return frontend::loadPrograms(source, {std::move(entry), toyType, std::move(dims)});
  }));
}

Programs loadModel(const nb::bytes &bytes, std::string entry, std::optional<ElementType> toyType,
                   std::map<std::string, int64_t> dims) {
  const frontend::Source source{"<model>", {bytes.c_str(), bytes.size()}, frontend::Language::Onnx};
  return Programs(unwrapCompiler([&] {
    return frontend::loadPrograms(source, {std::move(entry), toyType, std::move(dims)});
  }));
}

runtime::Module compilePrograms(const Programs &programs, const CompileOptions &options) {
  return unwrapCompiler([&] { return compile(programs.all, options); });
}

nb::bytes emit(const graph::Program &program, const CompileOptions &options,
               const std::string &stage) {
  std::string text = unwrapCompiler([&] { return emitStage(program, options, stage); });
  return nb::bytes(text.data(), text.size());
}

bool holdsGpuModules(const std::filesystem::path &path) {
  return frontend::holdsGpuModules(unwrap(frontend::readSource(path)));
}

runtime::Module compileHandwritten(const std::filesystem::path &path,
                                   std::vector<std::string> targets,
                                   std::vector<std::string> attachments, std::string device,
                                   std::string entry, std::map<std::string, int64_t> dims,
                                   bool useCache) {
  const GpuModuleOptions options{std::move(targets), std::move(attachments), std::move(device),
                                 std::move(entry),   std::move(dims),        useCache};
  return unwrapCompiler([&]() -> Result<runtime::Module> {
    TW_TRY(const frontend::Source source, frontend::readSource(path));
    return compileGpuModules(source, options);
  });
}

/// Text or bytes, or None if the module was not made from gpu.modules.
nb::object emitHandwritten(const runtime::Module &module, const std::string &stage,
                           const std::string &target) {
  if (!runtime::isHandwritten(module))
    return nb::none();
  const std::string contents = unwrapCompiler([&]() -> Result<std::string> {
    TW_TRY(const auto artifacts, extractGpuModules(module, stage, target));
    return joinArtifacts(artifacts, stage);
  });
  return isBinaryStage(stage) ? nb::bytes(contents.data(), contents.size()) : nb::cast(contents);
}

} // namespace

void bindCompiler(nb::module_ &module) {
  nb::class_<CompileOptions>(module, "CompileOptions").def("__init__", &initializeOptions);
  nb::class_<Programs>(module, "Programs")
      .def_static("take",
                  [](graph::Program &program) {
                    Programs programs;
                    programs.all.push_back(std::move(program));
                    return programs;
                  })
      .def_static("load", &loadFile, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_static("load_model", &loadModel, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def(
          "__getitem__",
          [](Programs &self, size_t index) -> graph::Program & { return self.all.at(index); },
          nb::rv_policy::reference_internal);
  module.def("compile", &compilePrograms);
  module.def("list_kernels", [](const Programs &programs, const CompileOptions &options) {
    return unwrapCompiler([&] { return listKernels(programs.all, options); });
  });
  module.def("emit", &emit);
  module.def("holds_gpu_modules", &holdsGpuModules);
  module.def("compile_gpu_modules", &compileHandwritten);
  module.def("emit_gpu_modules", &emitHandwritten);
}

} // namespace tw::python
