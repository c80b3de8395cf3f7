#include "runtime/CApi.h"

#include "runtime/Place.h"

#include <algorithm>

using namespace tw;
using namespace tw::capi;
using namespace tw::runtime;

struct TwModule {
  Module module;
};

namespace {

thread_local std::string lastError;

TwStatus statusOf(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::Index:
    return TW_ERROR_INDEX;
  case ErrorKind::Input:
    return TW_ERROR_INPUT;
  case ErrorKind::Shape:
    return TW_ERROR_SHAPE;
  case ErrorKind::Type:
    return TW_ERROR_TYPE;
  case ErrorKind::Unsupported:
    return TW_ERROR_UNSUPPORTED;
  case ErrorKind::Device:
    return TW_ERROR_DEVICE;
  case ErrorKind::Simulation:
    return TW_ERROR_SIMULATION;
  default:
    return TW_ERROR_INTERNAL;
  }
}

TwParameter describe(const Parameter &parameter, TwFunction &owner) {
  std::vector<int64_t> &shape = owner.shapes.emplace_back();
  for (const SizeExpr &size : parameter.shape)
    shape.push_back(size.constant().value_or(-1));
  return {.name = parameter.name.c_str(),
          .dtype = toDlpack(parameter.type),
          .ndim = static_cast<int32_t>(shape.size()),
          .shape = shape.data(),
          .is_scalar = parameter.isScalar,
          .tied_argument = parameter.tiedArgument.value_or(-1)};
}

Status handOver(Result<Module> loaded, TwModule **module) {
  *module = nullptr;
  return std::move(loaded).map([&](Module it) { *module = new TwModule{std::move(it)}; });
}

std::string_view orEmpty(const char *text) { return text != nullptr ? text : ""; }

} // namespace

TwStatus capi::remember(std::string message, ErrorKind kind) {
  lastError = std::move(message);
  return statusOf(kind);
}

Result<bool> capi::areOnDevice(const TwFunction &function, std::span<const DLTensor> arguments,
                               std::span<const DLTensor> results) {
  const Device &own = function.executable->device();
  const auto isOwn = [&](Place place) {
    const BackendKind backend = place.kind == kDLCUDA ? BackendKind::Cuda : BackendKind::Rocm;
    return place.ordinal == own.gpuOrdinal() && backend == own.target().backend;
  };
  std::optional<bool> onDevice;
  for (size_t index = 0; index < arguments.size() + results.size(); ++index) {
    const bool isArgument = index < arguments.size();
    DLDevice where = (isArgument ? arguments[index] : results[index - arguments.size()]).device;
    if (where.device_type == kDLCUDAManaged) // Every GPU reaches it, and its number is always 0.
      where.device_id = own.gpuOrdinal().value_or(0);
    const std::optional<Place> place = Place::of(where);
    const bool onHost = place && place->isHost();
    if (isArgument && index < function.arguments.size() && function.arguments[index].is_scalar) {
      if (!onHost)
        return fail(ErrorKind::Device, "a scalar argument must be in host memory");
      continue;
    }
    if (!onHost && !(place && isOwn(*place)))
      return fail(ErrorKind::Device, "an array is neither on the host nor on the device {}",
                  own.name());
    if (onDevice == onHost)
      return fail(ErrorKind::Device, "some arrays are on the host and some on the GPU");
    onDevice = !onHost;
  }
  return onDevice.value_or(false);
}

const char *tw_last_error() { return lastError.c_str(); }

TwStatus tw_module_load_file(const char *path, TwModule **module) {
  return guarded(path && module, [&] { return handOver(Module::fromFile(path), module); });
}

TwStatus tw_module_load_bytes(const void *bytes, size_t size, TwModule **module) {
  return guarded(bytes && module, [&] {
    return handOver(Module::fromBytes({static_cast<const char *>(bytes), size}), module);
  });
}

void tw_module_free(TwModule *module) { delete module; }

size_t tw_module_function_count(const TwModule *module) {
  return module != nullptr ? module->module.functions().size() : 0;
}

const char *tw_module_function_name(const TwModule *module, size_t index) {
  if (index >= tw_module_function_count(module))
    return nullptr;
  return module->module.functions()[index].signature.name.c_str();
}

TwStatus tw_function_load(const TwModule *module, const char *name, const char *device,
                          TwFunction **function) {
  return guarded(module && function, [&]() -> Status {
    *function = nullptr;
    TW_TRY(const Function *found, module->module.function(orEmpty(name)));
    auto loaded = std::make_unique<TwFunction>();
    TW_TRY(loaded->executable, Executable::load(*found, orEmpty(device)));
    for (const Parameter &argument : loaded->executable->signature().arguments)
      loaded->arguments.push_back(describe(argument, *loaded));
    for (const Parameter &result : loaded->executable->signature().results)
      loaded->results.push_back(describe(result, *loaded));
    *function = loaded.release();
    return {};
  });
}

void tw_function_free(TwFunction *function) { delete function; }

const TwParameter *tw_function_arguments(const TwFunction *function, size_t *count) {
  *count = function != nullptr ? function->arguments.size() : 0;
  return function != nullptr ? function->arguments.data() : nullptr;
}

const TwParameter *tw_function_results(const TwFunction *function, size_t *count) {
  *count = function != nullptr ? function->results.size() : 0;
  return function != nullptr ? function->results.data() : nullptr;
}

TwStatus tw_function_result_shape(const TwFunction *function, const DLTensor *arguments,
                                  size_t argumentCount, size_t index, int64_t *shape) {
  return guarded(function && shape, [&]() -> Status {
    Views views;
    TW_TRY(const auto given, views.of(arguments, argumentCount));
    TW_TRY(const auto shapes, resultShapes(function->executable->signature(), given));
    if (index >= shapes.size())
      return fail(ErrorKind::Input, "there is no result {}: the count is {}", index, shapes.size());
    std::ranges::copy(shapes[index], shape);
    return {};
  });
}

TwStatus tw_function_call(const TwFunction *function, const DLTensor *arguments,
                          size_t argumentCount, const DLTensor *results, size_t resultCount,
                          void *stream) {
  return tw_function_call_with_allocator(function, arguments, argumentCount, results, resultCount,
                                         stream, nullptr, nullptr);
}

TwStatus tw_function_call_with_allocator(const TwFunction *function, const DLTensor *arguments,
                                         size_t argumentCount, const DLTensor *results,
                                         size_t resultCount, void *stream, TwAllocate allocate,
                                         void *context) {
  return guarded(function != nullptr, [&]() -> Status {
    Views views;
    TW_TRY(const auto argumentViews, views.of(arguments, argumentCount));
    TW_TRY(const auto resultViews, views.of(results, resultCount));
    CallOptions options{.stream = stream};
    TW_TRY(options.arraysOnDevice,
           areOnDevice(*function, {arguments, argumentCount}, {results, resultCount}));
    if (allocate != nullptr)
      options.allocate = [=](size_t bytes) { return allocate(context, bytes); };
    return function->executable->call(argumentViews, resultViews, options);
  });
}

TwStatus tw_function_synchronize(const TwFunction *function, void *stream) {
  return guarded(function != nullptr,
                 [&] { return function->executable->device().synchronize(stream); });
}
