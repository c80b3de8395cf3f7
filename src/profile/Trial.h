// Calls of one function on arrays that leave the caller's as they are.
//
// No kernel writes an argument, since the new contents of a memref are a result. So the CPU reads
// the arguments where they lie, and only the results are ours. A GPU gets copies of all of them.
#pragma once

#include "profile/Report.h"
#include "runtime/Staging.h"
#include "runtime/Timer.h"

namespace tw::profile {

class Trial {
public:
  /// With `where.arraysOnDevice`, the arguments are read once the work on its stream is done.
  static Result<std::unique_ptr<Trial>> prepare(const runtime::Executable &executable,
                                                std::span<const ArrayView> arguments,
                                                const runtime::CallOptions &where);
  explicit Trial(const runtime::Executable &executable) : executable(executable) {}

  /// One call, which is done when this returns.
  Status call(runtime::StepObserver &observer) { return timer->observe(executable, observer); }

  /// Times whole calls and the kernels of `report`, for about `seconds` in all. `beforeCall`
  /// precedes each call whose kernels are timed.
  Status time(double seconds, const std::function<Status()> &beforeCall, Report &report);

private:
  Result<runtime::TimedArray> argumentFor(const ArrayView &given, runtime::DeviceClock *holder);
  Result<runtime::TimedArray> resultFor(ElementType type, const std::vector<int64_t> &shape);

  const runtime::Executable &executable;
  runtime::HostMemory memory;
  std::vector<std::vector<int64_t>> resultShapes;
  std::vector<std::vector<int64_t>> resultStrides;
  std::optional<runtime::Timer> timer;
};

} // namespace tw::profile
