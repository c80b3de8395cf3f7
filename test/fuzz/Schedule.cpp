// Schedules and tuning records as JSON, and XTC's dictionaries in MLIR text.
#include "Fuzzer.h"
#include "frontend/MlirText.h"
#include "frontend/linalg/ScheduleText.h"
#include "schedule/Records.h"

namespace tw {
namespace {

const std::vector<Axis> kAxes{{"i", 100}, {"j", SizeExpr::symbol(0)}, {"k", 1 << 30, true}};
const std::array<IterationSpace, 4> kSpaces{{
    {.kernel = "matmul", .axes = kAxes, .isContraction = true},
    {.kernel = "softmax", .axes = kAxes, .hasSeveralPasses = true},
    {.kernel = "attention", .axes = kAxes, .isOnline = true, .valueAxis = 1},
    {.kernel = "scalar"},
}};

void readJson(std::string_view input) {
  if (const Result<RecordSet> records = parseRecords(input, "input.json"); isAccepted(records))
    expect(parseRecords(toJson(*records), "").has_value(), "an export can be imported");
  const Result<ScheduleSet> schedules = parseSchedules(input, "input.json");
  if (!isAccepted(schedules))
    return;
  for (const auto &[name, schedule] : *schedules)
    for (const IterationSpace &space : kSpaces)
      if (isAccepted(checkSchedule(schedule, space)))
        expect(parseSchedules(toJson(schedule), "").value().at("") == schedule,
               "a schedule reads back as it was written");
}

void follow(const Entry &description, Spelling spelling, const IterationSpace &space) {
  std::vector<std::string> names;
  names.reserve(space.axes.size());
  for (const Axis &axis : space.axes)
    names.push_back(axis.name);
  if (const auto schedule = followDescription(description, spelling, names, space);
      isAccepted(schedule))
    expect(!toLoopNest(*schedule, space).empty(), "a schedule has a loop nest");
}

void readMlir(std::string text) {
  const Result<std::vector<Entry>> descriptions = frontend::cutSchedules(text, "input.mlir");
  if (!isAccepted(descriptions) || !isAccepted(frontend::checkLimits(text, "input.mlir")))
    return;
  frontend::pasteSchedules(text, *descriptions);
  for (const Entry &description : *descriptions)
    for (const Spelling spelling :
         {Spelling::Attribute, Spelling::Dictionary, Spelling::Primitives})
      follow(description, spelling, kSpaces[text.size() % kSpaces.size()]);
}

} // namespace

void fuzz(std::string_view input) {
  if (input.starts_with('{'))
    readJson(input);
  else
    readMlir(std::string(input));
}

} // namespace tw
