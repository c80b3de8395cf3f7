#include "compiler/handwritten/PlanWriter.h"

#include "compiler/Arena.h"
#include "compiler/MemoryPlan.h"
#include "compiler/handwritten/KernelForms.h"
#include "compiler/handwritten/Writes.h"
#include "runtime/ModuleWriter.h"

using namespace mlir;
using Kind = tw::format::OperandKind;

namespace tw::handwritten {
namespace {

const View *viewIn(const HostValue &argument) {
  const auto *map = std::get_if<TensorMapOf>(&argument);
  return map ? &map->view : std::get_if<View>(&argument);
}

/// The buffers of a kind that some kernel takes as a parameter for which `holds` is true.
std::set<size_t> buffersWhere(const HostPlan &plan, Kind kind, bool (*holds)(Value)) {
  std::set<size_t> found;
  for (const PlannedLaunch &launch : plan.launches) {
    const auto all = FunctionOpInterface(launch.kernel).getArguments();
    const std::vector<unsigned> starts = parameterStarts(launch);
    unsigned nextMap = starts.back();
    for (auto [index, argument] : llvm::enumerate(launch.arguments)) {
      const auto parameters = std::holds_alternative<TensorMapOf>(argument)
                                  ? all.slice(nextMap++, 1)
                                  : all.slice(starts[index], starts[index + 1] - starts[index]);
      if (const View *view = viewIn(argument);
          view && plan.buffers[view->buffer].kind == kind &&
          llvm::any_of(parameters.take_front(2), holds)) // a descriptor has two pointers
        found.insert(view->buffer);
    }
  }
  return found;
}

/// Kernels then work on the result, and the argument only gives its first contents.
void tieWrittenArguments(HostPlan &plan) {
  std::vector<Parameter> &results = plan.signature.results;
  size_t place = results.size() - plan.printCount;
  for (const size_t index : buffersWhere(plan, Kind::Argument, mayBeWritten)) {
    for (Buffer &buffer : plan.buffers)
      buffer.index += buffer.kind == Kind::Result && buffer.index >= place ? 1 : 0;
    Parameter result = plan.signature.arguments[index];
    result.tiedArgument = index;
    result.isUpdatedInPlace = true;
    results.insert(results.begin() + place, std::move(result));
    plan.buffers[index] = {.kind = Kind::Result, .index = place++};
  }
}

/// Returns its size.
SizeExpr planWorkspace(HostPlan &plan) {
  std::map<size_t, Tenant> tenants; // by buffer
  for (auto [step, launch] : llvm::enumerate(plan.launches))
    for (const HostValue &argument : launch.arguments)
      if (const View *view = viewIn(argument);
          view && plan.buffers[view->buffer].kind == Kind::Workspace) {
        const Tenant first{plan.buffers[view->buffer].bytes, static_cast<int>(step)};
        tenants.try_emplace(view->buffer, first).first->second.last = step;
      }
  for (const size_t buffer : buffersWhere(plan, Kind::Workspace, mayEscape))
    tenants.at(buffer).last = std::ssize(plan.launches) - 1;
  const Arena arena = planArena(llvm::to_vector(llvm::make_second_range(tenants)));
  for (auto [buffer, offset] : llvm::zip(llvm::make_first_range(tenants), arena.offsets))
    plan.buffers[buffer].offset = offset;
  return arena.bytes;
}

runtime::TensorMap tensorMapOf(const TensorMapOf &given, int operand) {
  const View &view = given.view;
  const int64_t bytes = elementBytesOf(view.type);
  runtime::TensorMap map{.operand = operand, .swizzle = given.swizzleBytes};
  for (size_t dim = view.sizes.size(); dim-- > 0;)
    map.dimensions.push_back({view.sizes[dim], view.strides[dim] * bytes, given.box[dim]});
  return map;
}

void addOperands(format::LaunchT &stored, const PlannedLaunch &launch,
                 std::span<const Buffer> buffers) {
  const auto add = [&](Kind kind, size_t index, const SizeExpr &size) {
    stored.operands.push_back(std::make_unique<format::OperandT>(operandOf(kind, index, size)));
  };
  const auto addAddress = [&](const View &view, const SizeExpr &elements) {
    const Buffer &buffer = buffers[view.buffer];
    add(buffer.kind, buffer.index,
        buffer.offset + view.byteOffset + elements * elementBytesOf(view.type));
  };
  for (const HostValue &argument : launch.arguments) {
    const View *view = viewIn(argument);
    const auto *map = std::get_if<TensorMapOf>(&argument);
    if (map)
      stored.tensor_maps.push_back(
          runtime::toFormat(tensorMapOf(*map, std::ssize(stored.operands))));
    if (map || (view && takesBarePointers(launch))) {
      addAddress(*view, view->offset);
    } else if (view) {
      addAddress(*view, 0); // as allocated, and as aligned
      addAddress(*view, 0);
      add(Kind::Size, 0, view->offset);
      for (const SizeExpr &size : llvm::concat<const SizeExpr>(view->sizes, view->strides))
        add(Kind::Size, 0, size);
    } else if (const auto *scalar = std::get_if<FloatArgument>(&argument)) {
      add(Kind::Argument, scalar->index, 0);
    } else {
      const std::optional<SizeExpr> size = sizeOf(argument);
      add(Kind::Size, 0, size ? *size : *bitsOf(std::get<TypedAttr>(argument)));
    }
  }
}

/// For each kernel, the most dynamic shared memory that a launch is known to need.
DenseMap<Operation *, int64_t> sharedLimits(const HostPlan &plan) {
  DenseMap<Operation *, int64_t> limits;
  for (const PlannedLaunch &launch : plan.launches) {
    int64_t &limit = limits[launch.kernel];
    limit = std::max(limit, launch.sharedBytes.constant().value_or(0));
  }
  return limits;
}

std::unique_ptr<format::GeometryT> geometryOf(const PlannedLaunch &launch) {
  auto geometry = std::make_unique<format::GeometryT>();
  for (auto [blocks, threads] : llvm::zip(launch.grid, launch.block)) {
    geometry->grid.push_back(blocks.str());
    geometry->block.push_back(threads.str());
  }
  geometry->shared_bytes = launch.sharedBytes.str();
  return geometry;
}

} // namespace

WrittenPlan writePlan(HostPlan plan) {
  tieWrittenArguments(plan);
  format::VariantT variant;
  variant.workspace_bytes = planWorkspace(plan).str();
  variant.constants = std::move(plan.constants);
  const DenseMap<Operation *, int64_t> limits = sharedLimits(plan);
  for (PlannedLaunch &launch : plan.launches) {
    format::StepT &step = *variant.steps.emplace_back(std::make_unique<format::StepT>());
    auto &only = *step.alternatives.emplace_back(std::make_unique<format::AlternativeT>());
    format::LaunchT &stored = *only.launches.emplace_back(std::make_unique<format::LaunchT>());
    step.name = stored.symbol = launch.kernel.getName();
    stored.programs = elementCount(launch.grid).str();
    stored.scratch_bytes = limits.at(launch.kernel);
    stored.geometry = geometryOf(launch);
    addOperands(stored, launch, plan.buffers);
  }
  return {std::move(plan.signature), std::move(variant)};
}

} // namespace tw::handwritten
