// Where functions run. A device is opened by name, and lives as long as the process.
//
//   cpu                this machine's processor
//   cuda, cuda:N       an NVIDIA GPU
//   hip, hip:N         an AMD GPU
//   opencl, opencl:N   an Intel GPU, or Intel's OpenCL runtime for CPUs
//   sim                the PTX simulator, acting as the chip of the target
#pragma once

#include "support/Error.h"
#include "target/Target.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tw::runtime {

class LoadedVariant;
struct Variant;

class Device {
public:
  virtual ~Device() = default;

  /// "cpu", "hip:0" or "sim".
  virtual std::string name() const = 0;
  /// For people: "NVIDIA H100 PCIe (sm_90), CUDA driver 13.0".
  virtual std::string description() const = 0;
  /// The N of cuda:N, hip:N or opencl:N.
  virtual std::optional<int> gpuOrdinal() const { return std::nullopt; }
  /// The target to compile for, to get the most from this device.
  virtual Target target() const = 0;
  /// How well code for `target` suits the device: higher is better, and 0 cannot run.
  virtual int suitability(const Target &target) const = 0;
  /// Waits for the work that has been queued on a stream, and reports its faults.
  virtual Status synchronize(void *stream) = 0;
  /// For Executable. `variant` must outlive the result.
  virtual Result<std::unique_ptr<LoadedVariant>> load(const Variant &variant) = 0;
};

/// An empty name stands for the default device of `target`. Otherwise only `sim` looks at `target`,
/// to choose its chip.
Result<Device *> openDevice(std::string_view name, const Target &target = {});

/// The target, with its chip, for what a user wrote; either part may be empty. A missing backend
/// follows the device, and a missing chip is read from it:
///
///   ("", "")      cpu:znver3        ("", "sim")          cuda:sm_90a
///   ("cuda", "")  the first GPU's   ("cuda:sm_80", "")   itself, with no need for a GPU
///
/// A device of another backend than the target's is an error.
Result<Target> resolveTarget(std::string_view target, std::string_view device = {});

/// How many threads the CPU device uses: the cores that the affinity mask and the cgroup's quota
/// allow, limited by TILEWRIGHT_NUM_THREADS.
int defaultThreadCount();

} // namespace tw::runtime
