// One kernel as a program of its own, on buffers of its own.
#pragma once

#include "backend/Backend.h"
#include "graph/Program.h"
#include "runtime/AlignedBuffer.h"
#include "runtime/Timer.h"
#include "tune/Job.h"

namespace tw::tune {

/// For one argument of a kernel. It is the same on every machine.
struct Buffer {
  runtime::AlignedBuffer storage;
  /// All elements. That of the result has a margin on both sides, which shows stray writes.
  std::span<std::byte> memory;
  std::byte *origin = nullptr; // the element at index 0
  ElementType type = ElementType::F32;
  /// From the origin on. Both are empty for a scalar.
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  runtime::TimedArray array() const;
};

class LoneKernel {
public:
  static Result<std::unique_ptr<LoneKernel>> of(const Task &task);

  const Task &task() const { return source; }
  const kernel::Kernel &kernel() const { return *parsed; }
  const std::shared_ptr<mlir::MLIRContext> &sharedContext() const { return context; }
  size_t resultIndex() const;
  /// Whether a call passes this argument of the kernel. It is not the result, nor a constant.
  bool isPassed(size_t index) const;

  /// Seeded random numbers, or poison for the result.
  Result<Buffer> makeBuffer(size_t index) const;
  Result<std::unique_ptr<Backend>> backendFor(const Target &target) const;
  /// The bytes of a module. Its constants are those of makeBuffer. An empty schedule is the
  /// default.
  Result<std::string> compile(const Candidate &candidate);

private:
  LoneKernel() = default;
  Parameter parameterFor(size_t index) const;
  Status addHost();

  Task source;
  std::shared_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<kernel::Kernel> parsed;
  std::optional<Signature> signature; // once the module has a host function
};

} // namespace tw::tune
