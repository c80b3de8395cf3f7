#include "runtime/cuda/Gpu.h"
#include "runtime/gpu/StridedCopier.h"

namespace tw::cuda {
namespace {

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

} // namespace

std::string Gpu::copyKernel(size_t loops, int unitBytes) const {
  std::string parameters;
  std::string innermostFirst;
  for (size_t loop = 0; loop < loops; ++loop) {
    parameters += fmt::format(kLoopParameters, loop);
    innermostFirst += fmt::format(kLoop, loops - 1 - loop);
  }
  return fmt::format(kKernel, fmt::arg("parameters", parameters),
                     fmt::arg("threads", runtime::StridedCopier::kThreads),
                     fmt::arg("loops", innermostFirst), fmt::arg("bits", unitBytes * 8));
}

} // namespace tw::cuda
