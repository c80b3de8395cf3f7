// What tw.Schedule needs: its description is followed here.
#include "Bindings.h"
#include "NumPy.h"
#include "schedule/Description.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

/// From a key, a value and a place. The value is None, an int or a list of more entries.
Entry entryOf(nb::handle given) {
  using Place = std::tuple<std::string, int, int>;
  const auto [key, value, place] = nb::cast<std::tuple<std::string, nb::object, Place>>(given);
  Entry entry{key, std::make_from_tuple<SourceLocation>(place)};
  if (nb::isinstance<nb::list>(value)) {
    entry.kind = Entry::Kind::Dictionary;
    for (const nb::handle inner : value)
      entry.entries.push_back(entryOf(inner));
  } else if (!value.is_none()) {
    entry.kind = nb::try_cast(value, entry.number) ? Entry::Kind::Number : Entry::Kind::Other;
  }
  return entry;
}

/// Gives the JSON and the loop nest.
std::tuple<std::string, std::string> follow(nb::handle description, bool isFromPrimitives,
                                            const std::vector<std::string> &names,
                                            const IterationSpace &space,
                                            std::map<std::string, int64_t> knobs) {
  const Spelling spelling = isFromPrimitives ? Spelling::Primitives : Spelling::Dictionary;
  Schedule schedule = unwrap(followDescription(entryOf(description), spelling, names, space));
  schedule.knobs = std::move(knobs);
  return {toJson(schedule), toLoopNest(schedule, space)};
}

/// Of a kernel that is not known yet, so anything may be packed, and names tell what is reduced.
void initializeSpace(IterationSpace *self, const std::vector<std::string> &names) {
  new (self) IterationSpace{.kernel = "the kernel", .isContraction = true};
  for (const std::string &name : names)
    self->axes.push_back({name, SizeExpr::symbol(0), name == "k" || name.starts_with('r')});
}

} // namespace

void bindSchedules(nb::module_ &module) {
  nb::class_<IterationSpace>(module, "IterationSpace")
      .def("__init__", &initializeSpace)
      .def_ro("kernel", &IterationSpace::kernel)
      .def_prop_ro("axes", [](const IterationSpace &space) {
        std::vector<std::string> names;
        std::ranges::transform(space.axes, std::back_inserter(names), &Axis::name);
        return names;
      });
  module.def("follow_description", &follow);
}

} // namespace tw::python
