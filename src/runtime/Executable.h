// A function, loaded on a device.
//
//   TW_TRY(Module module, Module::fromFile("dense.twm"));
//   TW_TRY(const Function *function, module.function());
//   TW_TRY(auto dense, Executable::load(*function, "cpu"));
//   TW_TRY(auto shapes, resultShapes(function->signature, arguments)); // to allocate the results
//   TW_CHECK(dense->call(arguments, results));
#pragma once

#include "runtime/Binding.h"
#include "runtime/Device.h"
#include "runtime/Module.h"
#include "support/ArrayView.h"

#include <functional>
#include <memory>
#include <span>

namespace tw::runtime {

/// How to call on a GPU. The CPU device needs none of it.
struct CallOptions {
  /// Whether the arrays are in the device's memory. The call then only queues work on `stream`.
  /// Host arrays are copied there and back, and the call waits.
  bool arraysOnDevice = false;
  void *stream = nullptr; // a CUstream or a hipStream_t
  /// If set, gives the device memory for workspace and copies, aligned to 64 bytes; null if there
  /// is none. The caller frees it after the call, in the order of `stream`, as PyTorch does.
  std::function<void *(size_t bytes)> allocate;
  /// For profiling, on any device.
  StepObserver *observer = nullptr;
};

class Executable {
public:
  /// Loads the variant that suits the named device best. With no name, the device is `cpu` if a
  /// variant is for the CPU, and else the default one of the first variant.
  static Result<std::unique_ptr<Executable>> load(const Function &function,
                                                  std::string_view device = {});
  static Result<std::unique_ptr<Executable>> load(const Function &function, Device &device);
  ~Executable();

  /// Checks the arrays against the signature, and runs. Any number of threads may call at once.
  ///
  /// - A scalar argument is a view, with no shape, of a double in host memory.
  /// - Arrays may have any layout. One that the code was not compiled for is copied.
  /// - Results may overlap arguments: it is as if all arguments were read first. To update a
  ///   memref in place, pass it both as the argument and as the tied result.
  Status call(std::span<const ArrayView> arguments, std::span<const ArrayView> results,
              const CallOptions &options = {}) const;

  const Signature &signature() const { return function.signature; }
  const Variant &variant() const { return *chosenVariant; }
  Device &device() const { return *chosenDevice; }

private:
  explicit Executable(const Function &function);

  Function function;
  Binder binder;
  Device *chosenDevice = nullptr;
  const Variant *chosenVariant = nullptr;
  std::unique_ptr<LoadedVariant> loaded;
};

} // namespace tw::runtime
