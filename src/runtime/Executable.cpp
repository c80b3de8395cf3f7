#include "runtime/Executable.h"

#include "runtime/DeviceNames.h"
#include "runtime/ModuleStorage.h"
#include "runtime/Plan.h"
#include "support/Forks.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tw::runtime {
namespace {

/// The target that decides the default device, and the chip that the simulator acts as.
Target leadingTarget(const Function &function, std::string_view device) {
  const BackendKind preferred = device.empty() ? BackendKind::Cpu : BackendKind::Cuda;
  for (const Variant &variant : function.variants)
    if (variant.target.backend == preferred)
      return variant.target;
  for (const Variant &variant : function.variants)
    if (device.empty() && gpuCount(variant.target.backend))
      return variant.target;
  return function.variants.front().target;
}

/// The variants that `device` can run, best first.
std::vector<const Variant *> candidates(const Function &function, const Device &device) {
  const auto suitability = [&](const Variant *it) { return device.suitability(it->target); };
  std::vector<const Variant *> variants;
  for (const Variant &variant : function.variants)
    if (suitability(&variant) > 0)
      variants.push_back(&variant);
  std::ranges::sort(variants, std::greater(), suitability);
  return variants;
}

Failure noVariant(const Function &function, const Device &device) {
  std::vector<std::string> targets;
  targets.reserve(function.variants.size());
  for (const Variant &variant : function.variants)
    targets.push_back(variant.target.str());
  return fail(ErrorKind::Device, "'{}' was compiled for {}, which the device {} cannot run",
              function.signature.name, fmt::join(targets, " and "), device.name())
      .note("compile it for {}", device.target().str());
}

} // namespace

Executable::Executable(const Function &function)
    : function(function), binder(this->function.signature) {}

Executable::~Executable() = default;

Result<std::unique_ptr<Executable>> Executable::load(const Function &function,
                                                     std::string_view deviceName) {
  const NoForks noForks;
  TW_TRY(Device *const device, openDevice(deviceName, leadingTarget(function, deviceName)));
  return load(function, *device);
}

Result<std::unique_ptr<Executable>> Executable::load(const Function &function, Device &device) {
  const NoForks noForks;
  TW_CHECK(function.storage->checkUnchanged());
  std::unique_ptr<Executable> executable(new Executable(function));
  executable->chosenDevice = &device;

  // The best variant may still ask for more than the device has, such as shared memory.
  std::optional<Error> firstError;
  for (const Variant *variant : candidates(executable->function, device)) {
    auto loaded = device.load(*variant);
    if (loaded) {
      TW_CHECK(function.storage->checkUnchanged());
      executable->chosenVariant = variant;
      executable->loaded = std::move(*loaded);
      return executable;
    }
    firstError = firstError.value_or(loaded.error());
  }
  return firstError ? Failure(*firstError) : noVariant(function, device);
}

Status Executable::call(std::span<const ArrayView> arguments, std::span<const ArrayView> results,
                        const CallOptions &options) const {
  Call call(function.signature);
  call.observer = options.observer;
  TW_CHECK(binder.bindSizes(call, arguments, results));
  loaded->markCopies(call, options);
  TW_CHECK(binder.bindStrides(call));
  if (chosenVariant->target.backend != BackendKind::Cpu)
    return loaded->run(call, options);
  // The CPU reads its constants where they are, which may be in a file.
  TW_CHECK(function.storage->checkUnchanged());
  TW_CHECK(loaded->run(call, options));
  return function.storage->checkUnchanged();
}

} // namespace tw::runtime
