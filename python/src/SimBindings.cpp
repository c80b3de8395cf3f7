// The simulator, for tilewright.sim.
#include "Arrays.h"
#include "Bindings.h"
#include "runtime/Layout.h"
#include "sim/HostLaunch.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

using Sizes = std::array<uint32_t, 3>;

sim::HostBuffer bufferOf(const Array &array) {
  const runtime::Extent extent = runtime::extentOf(array.view);
  std::byte *lowest = static_cast<std::byte *>(array.view.data) + extent.begin;
  return {{lowest, size_t(extent.bytes())}, !array.isWritable, size_t(-extent.begin)};
}

sim::HostArgument argumentOf(nb::handle value, Arena &arena, std::vector<Array> &keptAlive) {
  if (nb::hasattr(value, "swizzle")) {
    const Array &array = keptAlive.emplace_back(readHostArray(value.attr("array"), arena));
    sim::HostBuffer buffer = bufferOf(array);
    buffer.map =
        unwrap(sim::TensorMap::of(array.view.shape, array.view.strides, bytesOf(array.view.type),
                                  nb::cast<std::vector<int64_t>>(value.attr("box")),
                                  nb::cast<uint32_t>(value.attr("swizzle"))));
    return buffer;
  }
  if (nb::hasattr(value, "unwritten")) {
    sim::HostBuffer buffer =
        bufferOf(keptAlive.emplace_back(readHostArray(value.attr("unwritten"), arena)));
    buffer.isUninitialized = true;
    return buffer;
  }
  if (nb::isinstance<nb::bytes>(value)) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    const auto *first = static_cast<const std::byte *>(bytes.data());
    return sim::RawValue{{first, first + bytes.size()}};
  }
  if (nb::isinstance<nb::float_>(value))
    return nb::cast<double>(value);
  if (!nb::isinstance<nb::int_>(value))
    return bufferOf(keptAlive.emplace_back(readHostArray(value, arena)));
  if (int64_t number = 0; nb::try_cast(value, number))
    return number;
  if (uint64_t number = 0; nb::try_cast(value, number))
    return number;
  raise(fail(ErrorKind::Input, "{} does not fit in 64 bits", nb::str(value).c_str()));
}

sim::Counters simulate(const std::string &ptx, const std::string &kernel, Sizes grid, Sizes block,
                       std::optional<Sizes> cluster, std::optional<int64_t> sharedBytes,
                       int64_t stepLimit, nb::handle arguments) {
  sim::HostLaunch launch{
      ptx,         "<ptx>",  kernel, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]},
      sharedBytes, stepLimit};
  if (cluster)
    launch.cluster = {(*cluster)[0], (*cluster)[1], (*cluster)[2]};
  Arena arena;
  std::vector<Array> keptAlive;
  for (const nb::handle value : arguments)
    launch.arguments.push_back(argumentOf(value, arena, keptAlive));
  return unwrapWithoutForks([&] { return launch.run(); });
}

} // namespace

void bindSimulator(nb::module_ &module) {
  module.attr("DEFAULT_STEP_LIMIT") = sim::kDefaultStepLimit;
  module.def("simulate", &simulate, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg(), nb::arg());
}

} // namespace tw::python
