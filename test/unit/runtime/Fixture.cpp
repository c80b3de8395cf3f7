#include "Fixture.h"

#include "runtime/hip/HipDriver.h"
#include "support/Files.h"

#include <numeric>

namespace tw::test {
namespace {

using format::OperandKind;

constexpr std::string_view kPtx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry scale(.param .u64 from, .param .u64 to, .param .f64 factor, .param .u64 bias,
                      .param .u64 columns, .param .u64 fromRow, .param .u64 fromColumn,
                      .param .u64 toRow, .param .u64 toColumn)
{
  .reg .pred %p;
  .reg .b32 %r;
  .reg .f32 %x, %factor, %bias;
  .reg .f64 %wide;
  .reg .b64 %row, %column, %columns, %at, %stride, %base;
  mov.u32 %r, %ctaid.x;
  cvt.u64.u32 %row, %r;
  mov.u32 %r, %tid.x;
  cvt.u64.u32 %column, %r;
  ld.param.u64 %columns, [columns];
  ld.param.f64 %wide, [factor];
  cvt.rn.f32.f64 %factor, %wide;
  ld.param.u64 %base, [bias];
  ld.global.f32 %bias, [%base];
next:
  setp.ge.s64 %p, %column, %columns;
  @%p bra done;
  ld.param.u64 %stride, [fromRow];
  mul.lo.s64 %at, %row, %stride;
  ld.param.u64 %stride, [fromColumn];
  mad.lo.s64 %at, %column, %stride, %at;
  ld.param.u64 %base, [from];
  mad.lo.s64 %at, %at, 4, %base;
  ld.global.f32 %x, [%at];
  fma.rn.f32 %x, %x, %factor, %bias;
  ld.param.u64 %stride, [toRow];
  mul.lo.s64 %at, %row, %stride;
  ld.param.u64 %stride, [toColumn];
  mad.lo.s64 %at, %column, %stride, %at;
  ld.param.u64 %base, [to];
  mad.lo.s64 %at, %at, 4, %base;
  st.global.f32 [%at], %x;
  add.s64 %column, %column, 32;
  bra next;
done:
  ret;
}
)";

std::filesystem::path besideProgram(const char *path) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / path;
}

/// For launches of 32 threads.
constexpr std::string_view kPortableC = R"(
KERNEL void scale(float *from, float *to, double factor, float *bias, long columns, long fromRow,
                  long fromColumn, long toRow, long toColumn) {
  const long row = THREAD_INDEX / 32;
  for (long column = THREAD_INDEX % 32; column < columns; column += 32)
    to[row * toRow + column * toColumn] =
        from[row * fromRow + column * fromColumn] * (float)factor + *bias;
}
)";

/// The device hip is that of test/mock, whose HIPRTC compiles for the host.
[[gnu::constructor]] void chooseMockRocm() {
  setenv("ROCM_PATH", besideProgram("../mock-rocm").c_str(), 1);
}

std::vector<uint8_t> mockCode() {
  static const std::string code = hip::compileSource(kPortableC, "gfx942").value();
  return {code.begin(), code.end()};
}

struct Buffer {
  OperandKind kind;
  int index;
  Shape strides;
};

std::unique_ptr<format::StepT> scaleStep(const Buffer &from, const Buffer &to) {
  auto launch = std::make_unique<format::LaunchT>();
  const auto add = [&](OperandKind kind, int index, const SizeExpr &size = 0) {
    format::OperandT &operand = *launch->operands.emplace_back(new format::OperandT);
    operand.kind = kind;
    operand.index = index;
    operand.size = size.str();
  };
  add(from.kind, from.index);
  add(to.kind, to.index);
  add(OperandKind::Argument, 1);
  add(OperandKind::Constant, 0);
  for (const auto &size :
       {kColumns, from.strides[0], from.strides[1], to.strides[0], to.strides[1]})
    add(OperandKind::Size, 0, size);
  launch->symbol = "scale";
  launch->programs = kRows.str();
  launch->scratch_bytes = 64;
  launch->threads = 32;

  auto step = std::make_unique<format::StepT>();
  step->name = "scale";
  step->alternatives.emplace_back(new format::AlternativeT)->launches.push_back(std::move(launch));
  return step;
}

} // namespace

Signature scaleSignature() {
  const Shape shape{kRows, kColumns};
  return {.name = "f",
          .symbols = {"rows", "columns"},
          .arguments = {{.name = "x", .shape = shape, .strides = rowMajorStrides(shape)},
                        {.name = "factor", .type = ElementType::F64, .isScalar = true}},
          .results = {{.shape = shape, .strides = rowMajorStrides(shape)}}};
}

std::vector<uint8_t> readKernels(const char *path) {
  const std::string bytes = readFile(besideProgram(path)).value();
  return {bytes.begin(), bytes.end()};
}

std::unique_ptr<format::VariantT> scaleVariant(const Signature &signature, std::string_view target,
                                               bool twice) {
  auto variant = std::make_unique<format::VariantT>();
  variant->target = runtime::resolveTarget(target).value().str();
  if (target.starts_with("cpu"))
    variant->code = readKernels(TW_KERNELS);
  else if (target.starts_with("rocm"))
    variant->code = mockCode();
  else
    variant->portable_code.assign(kPtx.begin(), kPtx.end());
  const auto bias = std::bit_cast<std::array<uint8_t, 4>>(kBias);
  variant->constants.assign(bias.begin(), bias.end());

  Buffer from{OperandKind::Argument, 0, signature.arguments[0].strides};
  if (twice) {
    const Buffer workspace{OperandKind::Workspace, 0, {kColumns, 1}};
    variant->workspace_bytes = (kRows * kColumns * 4).str();
    variant->steps.push_back(scaleStep(std::exchange(from, workspace), workspace));
  }
  for (int index = 0; index < std::ssize(signature.results); ++index)
    variant->steps.push_back(
        scaleStep(from, {OperandKind::Result, index, signature.results[index].strides}));
  return variant;
}

format::ModuleT scaleModule(const Signature &signature, std::string_view target, bool twice) {
  format::ModuleT module;
  format::FunctionT &function = *module.functions.emplace_back(new format::FunctionT);
  function.signature = runtime::toFormat(signature);
  function.variants.push_back(scaleVariant(signature, target, twice));
  return module;
}

format::ModuleT refusingModule(std::string_view target) {
  format::ModuleT module = scaleModule(scaleSignature(), target);
  format::VariantT &variant = *module.functions[0]->variants[0];
  variant.faults = {"unused", "refused"};
  variant.steps.push_back(
      scaleStep({OperandKind::Argument, 0, {0, 0}}, {OperandKind::Fault, 1, {0, 0}}));
  format::LaunchT &launch = *variant.steps.back()->alternatives[0]->launches[0];
  launch.programs = launch.operands[4]->size = "1";
  return module;
}

Result<runtime::Module> roundTrip(format::ModuleT module) {
  return runtime::writeModule(std::move(module)).and_then(runtime::Module::fromBytes);
}

Result<std::unique_ptr<runtime::Executable>> load(format::ModuleT stored, std::string_view device) {
  TW_TRY(const runtime::Module module, roundTrip(std::move(stored)));
  return runtime::Executable::load(module.functions().front(), device);
}

std::vector<float> Matrix::values() const {
  std::vector<float> all;
  for (int64_t row = 0; row < shape[0]; ++row)
    for (int64_t column = 0; column < shape[1]; ++column)
      all.push_back(data[row * strides[0] + column * strides[1]]);
  return all;
}

std::vector<float> ramp(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

std::vector<float> scaled(std::vector<float> values, float factor) {
  for (float &value : values)
    value = value * factor + kBias;
  return values;
}

Status callScale(const runtime::Executable &function, const Matrix &x, double factor,
                 const std::vector<Matrix> &results, const runtime::CallOptions &options) {
  const std::array<ArrayView, 2> arguments{x, ArrayView{&factor, ElementType::F64}};
  return function.call(arguments, std::vector<ArrayView>(results.begin(), results.end()), options);
}

} // namespace tw::test
