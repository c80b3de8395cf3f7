#pragma once

#include "runtime/Module.h"

namespace tw::runtime {

/// Is told of each kernel of a call, just before and after it is launched. On a GPU that is when it
/// is queued, and the kernels of an observed call are queued one by one.
class StepObserver {
public:
  virtual ~StepObserver() = default;
  virtual Status begin(const Step &step, const Alternative &chosen,
                       std::span<const int64_t> symbols) = 0;
  virtual Status end() = 0;
};

} // namespace tw::runtime
