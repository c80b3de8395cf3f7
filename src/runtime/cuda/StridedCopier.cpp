#include "runtime/cuda/StridedCopier.h"

#include "runtime/Layout.h"
#include "support/SizeExpr.h"

namespace tw::cuda {
namespace {

constexpr int kThreads = 256;

// Each thread copies one unit. It splits its index into one digit for each loop.
constexpr std::string_view kKernel = R"(.version 6.3
.target sm_75
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from, .param .u64 count{parameters})
{{
  .reg .pred %past;
  .reg .b32 %block, %thread;
  .reg .b64 %to, %from, %index, %count, %digit, %stride, %unit;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mul.wide.u32 %index, %block, {threads};
  cvt.u64.u32 %digit, %thread;
  add.u64 %index, %index, %digit;
  ld.param.u64 %count, [count];
  setp.ge.u64 %past, %index, %count;
  @%past bra done;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
{loops}
  ld.global.u{bits} %unit, [%from];
  st.global.u{bits} [%to], %unit;
done:
  ret;
}}
)";

constexpr std::string_view kLoopParameters =
    ", .param .u64 count{0}, .param .u64 toStride{0}, .param .u64 fromStride{0}";

constexpr std::string_view kLoop = R"(
  ld.param.u64 %count, [count{0}];
  rem.u64 %digit, %index, %count;
  div.u64 %index, %index, %count;
  ld.param.u64 %stride, [toStride{0}];
  mad.lo.s64 %to, %digit, %stride, %to;
  ld.param.u64 %stride, [fromStride{0}];
  mad.lo.s64 %from, %digit, %stride, %from;
)";

std::string kernelText(size_t loops, int unitBytes) {
  std::string parameters;
  std::string innermostFirst;
  for (size_t loop = 0; loop < loops; ++loop) {
    parameters += fmt::format(kLoopParameters, loop);
    innermostFirst += fmt::format(kLoop, loops - 1 - loop);
  }
  return fmt::format(kKernel, fmt::arg("parameters", parameters), fmt::arg("threads", kThreads),
                     fmt::arg("loops", innermostFirst), fmt::arg("bits", unitBytes * 8));
}

} // namespace

Result<FunctionHandle> StridedCopier::kernelFor(size_t loops, int unitBytes) {
  const std::scoped_lock lock(mutex);
  auto &[code, kernel] = kernels[{loops, unitBytes}];
  if (kernel == nullptr) {
    TW_TRY(code, gpu.load(kernelText(loops, unitBytes)));
    TW_TRY(kernel, gpu.findKernel(code, "copy", 0));
  }
  return kernel;
}

Status StridedCopier::copy(const ArrayView &to, const ArrayView &from, Stream stream) {
  std::vector<runtime::CopyLoop> loops = runtime::copyLoops(to, from);
  auto toAddress = reinterpret_cast<uint64_t>(to.data);
  auto fromAddress = reinterpret_cast<uint64_t>(from.data);
  int unitBytes = bytesOf(to.type);
  if ((toAddress | fromAddress) % unitBytes != 0) // A GPU faults on a misaligned element.
    loops.push_back({std::exchange(unitBytes, 1), 1, 1});

  int64_t count = 1;
  std::vector<void *> parameters{&toAddress, &fromAddress, &count};
  for (runtime::CopyLoop &loop : loops) {
    count *= loop.count;
    parameters.insert(parameters.end(), {&loop.count, &loop.toStride, &loop.fromStride});
  }
  TW_TRY(FunctionHandle kernel, kernelFor(loops.size(), unitBytes));
  return gpu.launch(kernel, Gpu::Grid::flat(ceilDiv(count, kThreads), kThreads, 0),
                    parameters.data(), stream);
}

} // namespace tw::cuda
