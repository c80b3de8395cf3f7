#include "runtime/opencl/SpirvReader.h"
#include "Fixture.h"

namespace tw::test {
namespace {

using enum opencl::KernelParameter::Kind;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

/// Each instruction is its opcode, and then its operands.
std::string assemble(const std::vector<std::vector<uint32_t>> &instructions) {
  std::vector<uint32_t> words{0x07230203, 0x10400, 0, 20, 0};
  for (const std::vector<uint32_t> &instruction : instructions) {
    words.push_back(instruction.size() << 16 | instruction.front());
    words.insert(words.end(), instruction.begin() + 1, instruction.end());
  }
  return {reinterpret_cast<const char *>(words.data()), words.size() * 4};
}

const std::string kModule = assemble({
    {15, 6, 10, 'k'},  // OpEntryPoint Kernel %10 "k"
    {21, 1, 16, 0},    // %1 = OpTypeInt 16 0
    {22, 2, 64},       // %2 = OpTypeFloat 64
    {32, 3, 5, 1},     // %3 = OpTypePointer CrossWorkgroup %1
    {32, 4, 4, 1},     // %4 = OpTypePointer Workgroup %1
    {54, 5, 10, 0, 6}, // %10 = OpFunction
    {55, 3, 11},       // OpFunctionParameter %3
    {55, 1, 12},       //
    {55, 2, 13},       //
    {55, 4, 14},       //
    {54, 5, 15, 0, 6}, // a function that is no kernel
    {55, 1, 16},       //
});

TEST(SpirvReader, FindsTheParametersOfKernels) {
  const opencl::SpirvModule module = opencl::readSpirv(kModule).value();
  ASSERT_EQ(module.kernels.size(), 1);
  EXPECT_THAT(module.kernels.at("k"), ElementsAre(FieldsAre(Pointer, 8), FieldsAre(Value, 2),
                                                  FieldsAre(Value, 8), FieldsAre(SharedMemory, 8)));
  EXPECT_FALSE(module.needsDpas);
}

TEST(SpirvReader, RefusesWhatIsNotAModule) {
  EXPECT_THAT(outcome(opencl::readSpirv("")), HasSubstr("is not SPIR-V"));
  EXPECT_THAT(outcome(opencl::readSpirv(kModule.substr(4))), HasSubstr("is not SPIR-V"));
  EXPECT_THAT(outcome(opencl::readSpirv(kModule.substr(0, kModule.size() - 4))),
              HasSubstr("cut short"));
  EXPECT_THAT(outcome(opencl::readSpirv(kModule + std::string(4, 0))), HasSubstr("cut short"));
  EXPECT_EQ(outcome(opencl::readSpirv(assemble({{15}, {71}, {32}, {55}}))), "ok");
}

} // namespace
} // namespace tw::test
