// The profiler, and the limits that it measures.
#include "Arrays.h"
#include "Bindings.h"
#include "profile/Limits.h"
#include "profile/Profile.h"
#include "support/Files.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

using namespace tw::profile;

Report profileCall(const runtime::Executable &executable, nb::handle operands,
                   std::vector<std::string> counters, double seconds, uintptr_t stream) {
  Options options{std::move(counters), seconds, {.stream = reinterpret_cast<void *>(stream)}};
  Arena arena;
  std::vector<Array> arrays;
  std::vector<ArrayView> views;
  for (nb::handle operand : operands) {
    arrays.push_back(PyFloat_Check(operand.ptr()) ? scalarArray(nb::cast<double>(operand), arena)
                                                  : readArray(operand, arena));
    views.push_back(arrays.back().view);
    options.where.arraysOnDevice |= !arrays.back().place.isHost();
  }
  return unwrapWithoutForks([&] { return profile::profile(executable, views, options); });
}

template <std::string (*Format)(const Report &)>
void save(const Report &report, const std::filesystem::path &path) {
  unwrap(writeFile(path, Format(report)));
}

std::unique_ptr<Limits> hostLimits() { return cpuLimits(*unwrap(hostCpuChip())); }

} // namespace

void bindProfiler(nb::module_ &module) {
  nb::class_<Report>(module, "ProfileReport")
      .def("json", [](const Report &self) { return profile::toJson(self); })
      .def("table", &toTable)
      .def("plot", &save<toSvg>)
      .def("trace", &save<toTrace>);
  module.def("profile", &profileCall);
  module.def("list_counters", [](const std::string &target, const std::string &device) {
    nb::dict counters;
    for (const CounterInfo &counter :
         unwrapWithoutForks([&] { return listCounters(target, device); }))
      counters[counter.name.c_str()] = counter.description;
    return counters;
  });
  module.def("cpu_peak", [] {
    return unwrapWithoutForks(
        [limits = hostLimits()] { return limits->peak(runtime::Arithmetic::F32); });
  });
  module.def("cpu_bandwidth", [](int64_t footprint) {
    return unwrapWithoutForks([&, limits = hostLimits()] { return limits->bandwidth(footprint); });
  });
}

} // namespace tw::python
