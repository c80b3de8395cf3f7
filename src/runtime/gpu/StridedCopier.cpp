#include "runtime/gpu/StridedCopier.h"

#include "runtime/Layout.h"

#include <bit>

namespace tw::runtime {
namespace {

constexpr std::string_view kKernel = R"(
KERNEL void copy(GLOBAL char *to, GLOBAL char *from, long count{parameters}) {{
  long index = THREAD_INDEX;
  if (index >= count)
    return;
{loops}
  *(GLOBAL {unit} *)to = *(GLOBAL {unit} *)from;
}}
)";

constexpr std::string_view kLoopParameters =
    ", long count{0}, long toStride{0}, long fromStride{0}";

constexpr std::string_view kLoop = R"(
  to += index % count{0} * toStride{0};
  from += index % count{0} * fromStride{0};
  index /= count{0};
)";

} // namespace

std::string Gpu::copyKernel(size_t loops, int unitBytes) const {
  constexpr std::array kUnits{"char", "short", "int", "long"};
  std::string parameters;
  std::string innermostFirst;
  for (size_t loop = 0; loop < loops; ++loop) {
    parameters += fmt::format(kLoopParameters, loop);
    innermostFirst += fmt::format(kLoop, loops - 1 - loop);
  }
  return fmt::format(kKernel, fmt::arg("parameters", parameters), fmt::arg("loops", innermostFirst),
                     fmt::arg("unit", kUnits[std::countr_zero(static_cast<unsigned>(unitBytes))]));
}

Result<Gpu::Kernel> StridedCopier::kernelFor(size_t loops, int unitBytes) {
  const std::scoped_lock lock(mutex);
  auto &[code, kernel] = kernels[{loops, unitBytes}];
  if (kernel == nullptr) {
    TW_TRY(code, gpu.compile(gpu.copyKernel(loops, unitBytes)));
    TW_TRY(kernel, gpu.findKernel(code, "copy", 0));
  }
  return kernel;
}

Status StridedCopier::copy(const ArrayView &to, const ArrayView &from, Gpu::Stream stream) {
  std::vector<CopyLoop> loops = copyLoops(to, from);
  auto toAddress = reinterpret_cast<uint64_t>(to.data);
  auto fromAddress = reinterpret_cast<uint64_t>(from.data);
  int unitBytes = bytesOf(to.type);
  if (loops.size() == 1 && loops[0].toStride == unitBytes && loops[0].fromStride == unitBytes)
    return gpu.copy(to.data, from.data, loops[0].count * unitBytes, Gpu::Direction::WithinGpu,
                    stream);
  if ((toAddress | fromAddress) % unitBytes != 0) // A GPU faults on a misaligned element.
    loops.push_back({std::exchange(unitBytes, 1), 1, 1});

  int64_t count = 1;
  std::vector<void *> parameters{&toAddress, &fromAddress, &count};
  for (CopyLoop &loop : loops) {
    count *= loop.count;
    parameters.insert(parameters.end(), {&loop.count, &loop.toStride, &loop.fromStride});
  }
  TW_TRY(const Gpu::Kernel kernel, kernelFor(loops.size(), unitBytes));
  return gpu.launch(kernel, Gpu::Grid::flat(ceilDiv(count, kThreads), kThreads, 0), parameters,
                    stream);
}

} // namespace tw::runtime
