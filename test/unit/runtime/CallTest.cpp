// What holds on every device.
#include "Fixture.h"

#include <thread>

namespace tw::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Call : public testing::TestWithParam<std::string> {
protected:
  std::string target() const { return GetParam() == "cpu" ? "cpu" : "cuda:sm_80"; }
  auto compile(const Signature &signature, bool twice = false) const {
    return load(scaleModule(signature, target(), twice), GetParam()).value();
  }
};

INSTANTIATE_TEST_SUITE_P(On, Call, testing::Values("cpu", "sim"),
                         [](const auto &info) { return info.param; });

/// Row-major, symbolic rows of whole vectors, all symbolic, and one stride shared with the result.
std::vector<Signature> layouts() {
  std::vector<Signature> all(4, scaleSignature());
  const auto s = SizeExpr::symbol;
  for (Signature &signature : all)
    signature.symbols.insert(signature.symbols.end(), {"a", "b", "c", "d"});
  all[1].arguments[0].strides = {s(2), 1};
  all[1].results[0].strides = {s(3), 1};
  all[1].constraints = {{Guard::Kind::MultipleOf, s(2), 4}, {Guard::Kind::MultipleOf, s(3), 4}};
  all[2].arguments[0].strides = {s(2), s(3)};
  all[2].results[0].strides = {s(4), s(5)};
  all[3].arguments[0].strides = all[3].results[0].strides = {1, s(2)};
  return all;
}

std::vector<Matrix> viewsOf(std::vector<float> &buffer, int64_t rows, int64_t columns) {
  float *const middle = buffer.data() + buffer.size() / 2;
  return {{middle, {rows, columns}},
          {middle + 1, {rows, columns}},
          {middle, {rows, columns}, {1, rows}},
          {middle, {rows, columns}, {columns + 3, 1}},
          {middle, {rows, columns}, {-2 * columns, 2}},
          {middle + 3, {rows, columns}, {columns, -1}}};
}

TEST_P(Call, TakesAnyLayoutAndWritesNothingElse) {
  for (const Signature &signature : layouts()) {
    const auto function = compile(signature);
    for (const auto [rows, columns] : {std::pair(3, 5), {1, 4}, {4, 1}, {0, 3}, {3, 0}}) {
      std::vector<float> input = ramp(128);
      std::vector<Matrix> inputs = viewsOf(input, rows, columns);
      inputs.push_back({input.data(), {rows, columns}, {0, 1}});
      for (const Matrix &x : inputs)
        for (size_t view = 0; view + 1 < inputs.size(); ++view) {
          std::vector<float> output(128, -1);
          const Matrix y = viewsOf(output, rows, columns)[view];
          ASSERT_EQ(outcome(callScale(*function, x, 2, {y})), "ok");
          ASSERT_EQ(y.values(), scaled(x.values(), 2));
          ASSERT_EQ(std::ranges::count(output, -1), 128 - rows * columns);
        }
    }
  }
}

TEST_P(Call, ReadsArgumentsBeforeItWritesResults) {
  for (const Signature &signature : layouts()) {
    const auto function = compile(signature);
    for (const int shift : {-4, 0, 1, 4}) {
      std::vector<float> buffer = ramp(128);
      for (const Matrix &y : viewsOf(buffer, 4, 4)) {
        const Matrix x{buffer.data() + 64 + shift, {4, 4}};
        const std::vector<float> expected = scaled(x.values(), 1);
        ASSERT_EQ(outcome(callScale(*function, x, 1, {y})), "ok");
        ASSERT_EQ(y.values(), expected);
      }
    }
  }
}

TEST_P(Call, LetsTheLaterOfTwoOverlappingResultsWin) {
  Signature signature = scaleSignature();
  signature.results.push_back(signature.results[0]);
  std::vector<float> input = ramp(4);
  std::vector<float> output(8, -1);
  ASSERT_EQ(outcome(callScale(*compile(signature), {input.data(), {1, 4}}, 1,
                              {{output.data() + 2, {1, 4}}, {output.data(), {1, 4}}})),
            "ok");
  EXPECT_THAT(output, ElementsAre(0.5, 1.5, 2.5, 3.5, 2.5, 3.5, -1, -1));
}

TEST_P(Call, RunsTheFirstAlternativeWhoseGuardsHold) {
  format::ModuleT module = scaleModule(scaleSignature(), target());
  auto &alternatives = module.functions[0]->variants[0]->steps[0]->alternatives;
  auto &idle = **alternatives.emplace(alternatives.begin(), new format::AlternativeT);
  idle.guards.push_back(runtime::toFormat({Guard::Kind::AtMost, kRows, 1}));
  alternatives.back()->guards.push_back(runtime::toFormat({Guard::Kind::AtMost, kRows, 2}));
  const auto function = load(std::move(module), GetParam()).value();

  std::vector<float> input = ramp(4);
  std::vector<float> output(4);
  const auto call = [&](int64_t rows) {
    return outcome(
        callScale(*function, {input.data(), {rows, 1}}, 1, {{output.data(), {rows, 1}}}));
  };
  EXPECT_EQ(call(1), "ok");
  EXPECT_NE(output[0], kBias);
  EXPECT_EQ(call(2), "ok");
  EXPECT_EQ(output[0], kBias);
  EXPECT_THAT(call(3), HasSubstr("no code for these sizes"));
}

TEST_P(Call, KeepsTheWorkspacesOfConcurrentCallsApart) {
  const auto function = compile(scaleSignature(), true);
  std::vector<std::jthread> callers;
  for (int factor = 1; factor <= 4; ++factor)
    callers.emplace_back([&function, factor] {
      for (int64_t rows = 1; rows < 40; ++rows) {
        std::vector<float> input = ramp(rows * 50);
        std::vector<float> output(input.size());
        ASSERT_TRUE(callScale(*function, {input.data(), {rows, 50}}, factor,
                              {{output.data(), {rows, 50}}}));
        ASSERT_EQ(output, scaled(scaled(input, factor), factor));
      }
    });
}

TEST_P(Call, ExplainsWhatIsWrongWithItsArrays) {
  Signature signature = scaleSignature();
  signature.constraints.push_back({Guard::Kind::MultipleOf, kColumns, 2});
  const auto function = compile(signature);
  std::vector<float> buffer(64);
  const Matrix x{buffer.data(), {2, 4}};
  const Matrix odd{buffer.data(), {2, 3}};
  const auto error = [&](const Matrix &from, const std::vector<Matrix> &to) {
    return outcome(callScale(*function, from, 1, to));
  };
  EXPECT_THAT(error(x, {}), HasSubstr("'f' has 1 result, but was given 0"));
  EXPECT_THAT(error(x, {odd}),
              HasSubstr("result 1 of 'f' must have shape (rows, columns), but has (2, 3)\n"
                        "note: columns is 4, from axis 1 of argument 'x'"));
  EXPECT_THAT(error(odd, {odd}), HasSubstr("columns is a multiple of 2, but columns is 3"));
  EXPECT_THAT(error({nullptr, {2, 4}}, {x}), HasSubstr("argument 'x' of 'f' has no data"));
  EXPECT_THAT(error({buffer.data(), {-2, 4}}, {x}), HasSubstr("but has (-2, 4)"));
  EXPECT_THAT(error(x, {{buffer.data(), {2, 4}, {0, 1}}}), HasSubstr("may share an address"));
}

TEST(Binding, GivesResultShapes) {
  Signature signature = scaleSignature();
  signature.results[0].shape = {kRows * kColumns, 7};
  const Matrix x{nullptr, {2, 3}};
  std::array<ArrayView, 2> arguments{x, ArrayView{.type = ElementType::F64}};
  EXPECT_THAT(runtime::resultShapes(signature, arguments).value(), ElementsAre(ElementsAre(6, 7)));
  arguments[0].shape = arguments[0].shape.first(1);
  EXPECT_THAT(outcome(runtime::resultShapes(signature, arguments)), HasSubstr("must have shape"));
  arguments[0].type = ElementType::I32;
  EXPECT_THAT(outcome(runtime::resultShapes(signature, arguments)),
              HasSubstr("must be f32, but is i32"));
}

TEST(Devices, ResolveTargets) {
  const auto resolved = [](std::string_view target, std::string_view device) {
    const auto result = runtime::resolveTarget(target, device);
    return result ? result->str() : result.error().str();
  };
  EXPECT_EQ(resolved("", ""), fmt::format("cpu:{}", hostCpuChip().value()->name));
  EXPECT_EQ(resolved("", "sim"), "cuda:sm_90a");
  EXPECT_EQ(resolved("cuda+ptx85", "sim"), "cuda:sm_90a+ptx85");
  EXPECT_EQ(resolved("cuda:sm_75", ""), "cuda:sm_75");
  EXPECT_THAT(resolved("cuda+ptx70", "sim"), HasSubstr("needs +ptx80"));
  EXPECT_THAT(resolved("cpu", "sim"), HasSubstr("cannot run code for cpu"));
  EXPECT_THAT(resolved("", "cuda:-1"), HasSubstr("unknown device"));
  EXPECT_THAT(resolved("", "cuda:999"), HasSubstr("name a chip"));
}

} // namespace
} // namespace tw::test
