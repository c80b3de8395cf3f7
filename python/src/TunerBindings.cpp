// The tuner, and its records.
#include "Arrays.h"
#include "Bindings.h"
#include "support/Files.h"
#include "support/Text.h"
#include "tune/Exchange.h"
#include "tune/Lab.h"
#include "tune/Tuner.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

namespace tw::python {
namespace {

using namespace tw::tune;

/// `send` gives the reply and "", or None and why the job was lost. It must outlive the executor.
Executor executorFor(nb::handle send) {
  return [send](const std::string &job) -> Result<std::string> {
    const nb::gil_scoped_acquire lock;
    try {
      const nb::object answer = send(job);
      if (answer[0].is_none())
        return fail(ErrorKind::Device, "{}", nb::cast<std::string>(answer[1]));
      return nb::cast<std::string>(answer[0]);
    } catch (const std::exception &error) {
      return fail(ErrorKind::Device, "{}", error.what());
    }
  };
}

std::unique_ptr<Tuner> createTuner(const graph::Program &program,
                                   const CompileOptions &compileOptions, nb::handle operands,
                                   const std::string &device, int64_t trials, double seconds,
                                   double timeLimit, uint64_t seed, nb::handle send,
                                   int jobsAtOnce) {
  Arena arena;
  const std::vector<ArrayView> views = layoutsOf(operands, arena);
  TuneOptions options{device,
                      {},
                      trials,
                      seconds,
                      timeLimit,
                      seed,
                      send.is_none() ? Executor() : executorFor(send),
                      jobsAtOnce};
  if (!views.empty())
    options.symbols = unwrap(symbolsFor(program.signature, views));
  return unwrapCompiler([&] { return Tuner::create(program, compileOptions, options); });
}

} // namespace

void bindTuner(nb::module_ &module) {
  using Released = nb::call_guard<WithoutGil>;
  nb::class_<Report>(module, "TuneReport")
      .def("json", [](const Report &self) { return toJson(self); })
      .def("text", &toText)
      .def("plot", [](const Report &self, const std::filesystem::path &path) {
        unwrap(writeFile(path, toSvg(self)));
      });
  nb::class_<Tuner>(module, "Tuner")
      .def_static("create", &createTuner, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("run", [](Tuner &self) { unwrapWithoutGil([&] { return self.run(); }); })
      .def("cancel", &Tuner::cancel)
      .def("progress", &Tuner::progress, Released())
      .def("report", &Tuner::report, Released());
  module.def(
      "run_tuning_job", [](const std::string &job) { return runEncodedJob(job); }, Released());
  module.def("export_records", [](const std::filesystem::path &path) {
    unwrapWithoutGil([&] {
      return exportRecords().and_then(
          [&](const std::string &json) { return writeFile(path, json); });
    });
  });
  module.def("import_records", [](const std::filesystem::path &path) {
    unwrapWithoutGil([&] {
      return readTextFile(path).and_then(
          [&](const std::string &json) { return importRecords(json, path); });
    });
  });
}

} // namespace tw::python
