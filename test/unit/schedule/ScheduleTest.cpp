#include "schedule/Schedule.h"

#include <gmock/gmock.h>

namespace tw {
namespace {

using testing::HasSubstr;

const IterationSpace kMatmul{
    .kernel = "matmul_0", .axes = {{"i", 43}, {"j", 48}, {"k", 20, true}}, .isContraction = true};
const IterationSpace kSoftmax{
    .kernel = "reduce_0", .axes = {{"i", 43}, {"k", 20, true}}, .hasSeveralPasses = true};

/// The error that reading and checking a schedule gives, or "".
std::string faultOf(std::string_view json, const IterationSpace &space = kMatmul) {
  const Status status = parseSchedules(json, "s.json").and_then([&](const ScheduleSet &set) {
    return checkSchedule(set.begin()->second, space);
  });
  return status ? "" : status.error().str();
}

TEST(Schedule, RoundTripsThroughJson) {
  const Nest first{.loops = {{.axis = "k", .step = 8, .unroll = 2, .buffer = true}}};
  const Schedule schedule{
      .nest = {.loops = {{.axis = "j", .step = 16, .parallel = true, .pack = {Packed::Rhs}}},
               .splitAxis = "i",
               .segments = {{40, first}, {}}},
      .vectorAxis = "j",
      .knobs = {{"warps", 4}}};
  EXPECT_TRUE(checkSchedule(schedule, kMatmul));
  EXPECT_EQ(parseSchedules(toJson(schedule), "").value(), (ScheduleSet{{"", schedule}}));
  const ScheduleSet named{{"matmul_0", schedule}, {"a \"name\"", {}}};
  EXPECT_EQ(parseSchedules(toJson(named), "").value(), named);
}

TEST(Schedule, ReadsFilesAsWindowsSavesThem) {
  EXPECT_EQ(faultOf("\xEF\xBB\xBF{\r\n\"loops\": [{\"axis\": \"i\"}]\r\n}\r\n"), "");
}

TEST(Schedule, NamesThePlaceOfBadJson) {
  EXPECT_THAT(faultOf("{\n  \"loops\": [,]}"), HasSubstr("s.json:2:13: error: this is not JSON"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i"}, {"axis": "j", "step": 1.5}]})"),
              HasSubstr("loops[1].step must be an integer"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i", "paralel": true}]})"),
              HasSubstr("loops[0].paralel must be one of: axis, step, parallel"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i", "pack": ["b"]}]})"),
              HasSubstr("\"padded\" or \"transposed\""));
  EXPECT_THAT(faultOf(std::string(1000, '[') + std::string(1000, ']')), HasSubstr("64 levels"));
}

TEST(Schedule, RefusesLoopsThatCannotBe) {
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "m"}]})"), HasSubstr("its axes are i, j, k"));
  EXPECT_THAT(faultOf(R"({"loops": [], "vector_axis": "m"})"), HasSubstr("no axis 'm'"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i", "step": 0}]})"), HasSubstr("has step 0"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i", "unroll": 64}, {"axis": "j", "unroll": 64}]})"),
              HasSubstr("more than 1024 copies"));
}

TEST(Schedule, RefusesSegmentsThatSkipOrRepeatElements) {
  EXPECT_THAT(faultOf(R"({"split": "i", "segments": [{"end": 4}]})"), HasSubstr("has no end"));
  EXPECT_THAT(faultOf(R"({"split": "i", "segments": [{"end": 4}, {"end": 4}, {}]})"),
              HasSubstr("starts at 4 needs an end after that"));
}

TEST(Schedule, KeepsEachPassOfASoftmaxWhole) {
  EXPECT_EQ(faultOf(R"({"loops": [{"axis": "i"}, {"axis": "k"}]})", kSoftmax), "");
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "k"}, {"axis": "i"}]})", kSoftmax),
              HasSubstr("would interrupt a pass"));
  EXPECT_THAT(faultOf(R"({"loops": [{"axis": "i", "pack": ["lhs"]}]})", kSoftmax),
              HasSubstr("only a matmul"));
}

} // namespace
} // namespace tw
