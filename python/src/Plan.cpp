#include "Plan.h"
#include "Framework.h"
#include "NumPy.h"

#include <nanobind/stl/vector.h>

#include <algorithm>

namespace tw::python {
namespace {

void releaseResult(PyObject *capsule) {
  static_cast<ResultMemory *>(PyCapsule_GetPointer(capsule, nullptr))->release();
}

} // namespace

Plan::Plan(nb::object source, Call &call)
    : description(std::move(source)),
      executable(nb::cast<const runtime::Executable &>(description.attr("executable"))),
      guards(description.attr("guards")),
      order(nb::cast<std::vector<size_t>>(description.attr("order"))),
      tree(description.attr("tree").ptr()), gpuMemory(description.attr("gpu_memory").ptr()) {
  if (nb::object pythonHalf = description.attr("framework"); !pythonHalf.is_none())
    framework = &Framework::from(pythonHalf);
  if (!gpuMemory.is_none())
    place = {nb::cast<bool>(gpuMemory.attr("is_rocm")) ? kDLROCM : kDLCUDA,
             nb::cast<int>(gpuMemory.attr("index"))};

  size_t keyLength = call.key.size();
  for (nb::handle value : nb::tuple(description.attr("captured"))) {
    captured.push_back(value);
    call.add(value);
  }
  capturedKey.assign(call.key.begin() + static_cast<ptrdiff_t>(keyLength), call.key.end());
  readResultLayouts();
}

void Plan::readResultLayouts() {
  auto shapes = nb::cast<std::vector<std::vector<int64_t>>>(description.attr("result_shapes"));
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Parameter &result = executable.signature().results[index];
    ResultLayout layout{.type = result.type, .shape = shapes[index]};
    Shape shape(layout.shape.begin(), layout.shape.end());
    for (const SizeExpr &stride : rowMajorStrides(shape))
      layout.strides.push_back(*stride.constant());
    layout.bytes = *(elementCount(shape) * bytesOf(result.type)).constant();
    if (result.tiedArgument)
      layout.operand = order[*result.tiedArgument];
    layouts.push_back(std::move(layout));
  }
}

bool Plan::prepare(Call &call) const {
  if (!guards.hold())
    return false;
  size_t keyLength = call.key.size();
  size_t operandCount = call.operands.size();
  for (nb::handle value : captured)
    call.add(value);
  if (std::ranges::equal(std::span(call.key).subspan(keyLength), capturedKey))
    return true;
  call.key.resize(keyLength);
  call.operands.resize(operandCount);
  call.objects.resize(operandCount);
  return false;
}

void Plan::allocateOnHost(const ResultLayout &layout, Results &results) const {
  ResultMemory *memory = ResultMemory::allocate(layout.bytes);
  ArrayView view{memory->data, layout.type, layout.shape, layout.strides};
  results.views.push_back(view);
  if (framework) {
    results.objects.push_back(framework->wrap(view, memory));
    return;
  }
  view.strides = {};
  results.objects.push_back(
      wrapInNumPy(view, stealOrThrow(PyCapsule_New(memory, nullptr, releaseResult))));
}

void Plan::addDestination(nb::handle object, Call &call, Results &results) const {
  Array array = readArray(object, call.arena);
  if (!array.isWritable)
    raise(fail(ErrorKind::Input, "result {} cannot be written to this {}", results.views.size(),
               nb::inst_name(object).c_str())
              .note("it is read-only, or its byte order or its strides do not fit its type"));
  if (array.place != place)
    raise(fail(ErrorKind::Device, "the output is on {}, but the arguments are on {}",
               array.place.name(), place.name()));
  if (const Framework *library = Framework::ofKnownType(object))
    library->noteWrite(object);
  results.objects.push_back(nb::borrow(object));
  results.views.push_back(array.view);
  call.operands.push_back(std::move(array));
}

Plan::Results Plan::gatherResults(Call &call, CallKeywords keywords) const {
  Results results{std::pmr::vector<nb::object>(&call.arena),
                  std::pmr::vector<ArrayView>(&call.arena)};
  results.objects.reserve(layouts.size());
  results.views.reserve(layouts.size());
  nb::object outputs; // one for each result that is not written to an argument
  if (keywords.out && !tree.is_none())
    outputs = tree.attr("destinations")(keywords.out);
  size_t nextOutput = 0;
  for (const ResultLayout &layout : layouts) {
    if (layout.operand) {
      addDestination(call.objects[*layout.operand], call, results);
    } else if (keywords.out) {
      addDestination(outputs ? nb::object(outputs[nextOutput++]) : keywords.out, call, results);
    } else if (place.isHost()) {
      allocateOnHost(layout, results);
    } else {
      nb::object fresh = gpuMemory.attr("empty")(layout.shape, layout.type,
                                                 keywords.stream ? keywords.stream : nb::none());
      call.operands.push_back(readArray(fresh, call.arena));
      results.views.push_back(call.operands.back().view);
      results.objects.push_back(std::move(fresh));
    }
  }
  return results;
}

void Plan::runOnGpu(std::span<const ArrayView> arguments, std::span<const ArrayView> results,
                    nb::handle stream) const {
  std::vector<nb::object> workspace;
  runtime::CallOptions options{
      .arraysOnDevice = true,
      .stream = reinterpret_cast<void *>(nb::cast<uintptr_t>(gpuMemory.attr("handle")(stream)))};
  bool ordersItsOwnWork = nb::cast<bool>(gpuMemory.attr("orders_its_own_work"));
  if (ordersItsOwnWork)
    options.allocate = [&](size_t bytes) -> void * {
      nb::gil_scoped_acquire acquire;
      try {
        workspace.push_back(
            gpuMemory.attr("empty")(nb::make_tuple(bytes), ElementType::U8, stream));
        return reinterpret_cast<void *>(nb::cast<uintptr_t>(workspace.back().attr("data_ptr")()));
      } catch (const nb::python_error &) {
        return nullptr; // which the runtime reports as a lack of memory
      }
    };
  unwrapWithoutGil([&]() -> Status {
    if (ordersItsOwnWork)
      return executable.call(arguments, results, options);
    // DLPack made the arrays ready on the default stream, and their library knows nothing of ours.
    TW_CHECK(executable.device().synchronize(nullptr));
    TW_CHECK(executable.call(arguments, results, options));
    return executable.device().synchronize(options.stream);
  });
}

nb::object Plan::run(Call &call, CallKeywords keywords) const {
  std::span<ArrayView> arguments = call.arena.take<ArrayView>(order.size());
  for (size_t index = 0; index < order.size(); ++index)
    arguments[index] = call.operands[order[index]].view;
  Results results = gatherResults(call, keywords);

  if (!place.isHost()) {
    runOnGpu(arguments, results.views, keywords.stream ? keywords.stream : nb::none());
  } else {
    runtime::CallOptions options;
    if (keywords.stream)
      options.stream = reinterpret_cast<void *>(nb::cast<uintptr_t>(
          nb::module_::import_("tilewright._frameworks").attr("stream_handle")(keywords.stream)));
    const auto run = [&] { return executable.call(arguments, results.views, options); };
    if (executable.variant().target.backend == BackendKind::Cpu) // whose calls take no lock
      unwrapWithoutGil(run);
    else
      unwrapWithoutForks(run);
  }

  if (keywords.out)
    return nb::borrow(keywords.out);
  if (tree.is_none())
    return std::move(results.objects.front());
  nb::list arrays;
  for (const nb::object &object : results.objects)
    arrays.append(object);
  return tree.attr("build")(arrays);
}

} // namespace tw::python
