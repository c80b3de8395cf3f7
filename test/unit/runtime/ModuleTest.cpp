#include "Fixture.h"

#include "runtime/Checksum.h"

#include <random>

namespace tw::test {
namespace {

using runtime::Module;
using testing::HasSubstr;

format::ModuleT sample() { return scaleModule(scaleSignature(), "cuda:sm_80", true); }

format::VariantT &variantOf(format::ModuleT &module) { return *module.functions[0]->variants[0]; }

format::LaunchT &launchOf(format::ModuleT &module) {
  return *variantOf(module).steps[0]->alternatives[0]->launches[0];
}

TEST(Module, KeepsTheSignature) {
  Signature written = scaleSignature();
  written.constraints.push_back({Guard::Kind::MultipleOf, kRows + 1, 4});
  written.results[0].tiedArgument = 0;
  const Module module = roundTrip(scaleModule(written, "cuda:sm_90a+ptx83")).value();
  const runtime::Function &function = *module.function().value();
  EXPECT_EQ(function.signature.symbols, written.symbols);
  EXPECT_EQ(function.signature.constraints, written.constraints);
  EXPECT_EQ(function.signature.arguments[0].strides, written.arguments[0].strides);
  EXPECT_TRUE(function.signature.arguments[1].isScalar);
  EXPECT_EQ(function.signature.results[0].tiedArgument, 0);
  EXPECT_EQ(function.variants[0].target.str(), "cuda:sm_90a+ptx83");
  EXPECT_THAT(outcome(module.function("g")), HasSubstr("choose one of: f"));
}

/// The bytes of a module whose constants are in its data.
std::string withData(format::ModuleT module) {
  constexpr size_t kBytes = 128;
  variantOf(module).constants.clear();
  variantOf(module).constants_bytes = kBytes;
  runtime::AlignedBuffer data;
  EXPECT_TRUE(data.reserve(kBytes));
  std::fill_n(data.data(), kBytes, std::byte{7});
  return runtime::moduleOf(std::move(module), runtime::ModuleData::of(std::move(data), kBytes))
      .value()
      .bytes();
}

TEST(Module, AlignsItsDataInTheFile) {
  Signature signature = scaleSignature();
  for (; signature.name.size() < 64; signature.name += "more") {
    const std::string bytes = withData(scaleModule(signature, "cpu"));
    const Module module = Module::fromBytes(bytes).value();
    const std::string_view constants = module.functions()[0].variants[0].constants;
    EXPECT_EQ(constants, std::string(128, 7));
    EXPECT_EQ(bytes.find(constants) % 64, 0U);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(constants.data()) % 64, 0U);
  }
}

TEST(Module, RefusesEveryTruncationAndEveryFlippedByte) {
  const std::string bytes = withData(sample());
  for (size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_FALSE(Module::fromBytes(bytes.substr(0, at))) << at;
    std::string flipped = bytes;
    flipped[at] ^= 0x10;
    ASSERT_FALSE(Module::fromBytes(flipped)) << at;
  }
  EXPECT_THAT(outcome(Module::fromBytes(bytes.substr(0, 100))), HasSubstr("truncated"));
  EXPECT_THAT(outcome(Module::fromBytes("def main() {}")), HasSubstr("not a Tilewright module"));
}

TEST(Module, VerifiesTablesThatHaveARightChecksum) {
  const std::string bytes = runtime::writeModule(sample()).value();
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string contents(runtime::checkedContents(bytes).value());
    contents[random() % contents.size()] = static_cast<char>(random());
    refused += Module::fromBytes(runtime::withChecksum(contents)) ? 0 : 1;
  }
  EXPECT_GT(refused, 500);
}

TEST(Module, RefusesWhatIsOutOfRange) {
  const std::vector<void (*)(format::ModuleT &)> faults{
      [](auto &module) { launchOf(module).operands[0]->index = 2; },
      [](auto &module) { launchOf(module).operands[0]->index = -1; },
      [](auto &module) { launchOf(module).operands[3]->size = "5"; },
      [](auto &module) { launchOf(module).operands[0]->kind = format::OperandKind(9); },
      [](auto &module) { launchOf(module).operands[0]->kind = format::OperandKind::Fault; },
      [](auto &module) { launchOf(module).programs = "s2"; },
      [](auto &module) { launchOf(module).programs = "2 +"; },
      [](auto &module) { launchOf(module).scratch_bytes = -1; },
      [](auto &module) { variantOf(module).constants_bytes = 1; },
      [](auto &module) { variantOf(module).constants_at = UINT64_MAX; },
      [](auto &module) { variantOf(module).target = "cuda"; },
      [](auto &module) { variantOf(module).portable_code.clear(); },
      [](auto &module) { variantOf(module).steps[0]->alternatives.clear(); },
      [](auto &module) { module.functions[0]->variants.clear(); },
      [](auto &module) { module.functions[0]->signature.reset(); },
      [](auto &module) { module.functions[0]->signature->arguments[0]->type = 200; },
      [](auto &module) { module.functions[0]->signature->arguments[0]->alignment = 12; },
      [](auto &module) { module.functions[0]->signature->arguments[0]->strides.clear(); },
      [](auto &module) { module.functions[0]->signature->results[0]->tied_argument = 2; },
      [](auto &module) { module.functions.clear(); }};
  for (const auto &plant : faults) {
    format::ModuleT module = sample();
    plant(module);
    EXPECT_THAT(outcome(roundTrip(std::move(module))), HasSubstr("the module is damaged"))
        << "fault " << &plant - faults.data();
  }
}

TEST(Module, RefusesALaterVersion) {
  format::ModuleT module = sample();
  module.version = runtime::kModuleVersion + 1;
  flatbuffers::FlatBufferBuilder builder;
  format::FinishModuleBuffer(builder, format::Module::Pack(builder, &module));
  const std::string contents(reinterpret_cast<char *>(builder.GetBufferPointer()),
                             builder.GetSize());
  EXPECT_THAT(outcome(Module::fromBytes(runtime::withChecksum(contents))),
              HasSubstr("upgrade Tilewright"));
}

} // namespace
} // namespace tw::test
