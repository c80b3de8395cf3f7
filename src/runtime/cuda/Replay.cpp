#include "runtime/cuda/Replay.h"

#include <algorithm>
#include <cstring>

namespace tw::cuda {
namespace {

/// Making a graph costs as much as several calls, so sizes have to come this often first.
constexpr int kCallsBeforeRecording = 2;
constexpr size_t kMostRecordings = 32;

uint64_t valueAt(const void *operand) {
  uint64_t value = 0;
  std::memcpy(&value, operand, sizeof value);
  return value;
}

} // namespace

std::shared_ptr<Recording> Recordings::of(const runtime::Queue &queue,
                                          std::span<const int64_t> symbols) {
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find_if(recent, [&](const auto &recording) {
    return recording->queue == queue && std::ranges::equal(recording->symbols, symbols);
  });
  if (found != recent.end())
    recent.splice(recent.begin(), recent, found);
  else
    recent.emplace_front(new Recording{queue, {symbols.begin(), symbols.end()}});
  if (recent.size() > kMostRecordings)
    recent.pop_back();
  return recent.front();
}

Launcher::Launcher(const Gpu &gpu, Gpu::Stream stream, std::shared_ptr<Recording> given)
    : gpu(gpu), stream(stream), recording(std::move(given)) {
  if (!recording)
    return;
  lock = std::unique_lock(recording->mutex);
  usesGraph = recording->calls == kCallsBeforeRecording;
  if (!recording->exec) { // An earlier call may have failed halfway.
    recording->graph.reset();
    recording->nodes.clear();
  }
}

Status Launcher::launch(Gpu::Kernel kernel, const Gpu::Grid &grid, std::span<void *> parameters,
                        size_t tensorMaps) {
  ++launches;
  if (!usesGraph)
    return gpu.launch(kernel, grid, parameters, stream);
  // The calls before have shown that the grid fits.
  KernelNode node{.function = static_cast<FunctionHandle>(kernel),
                  .sharedBytes = static_cast<unsigned>(grid.sharedBytes),
                  .parameters = parameters.data()};
  std::ranges::copy(grid.blocks, node.grid.begin());
  std::ranges::copy(grid.threads, node.block.begin());
  const std::span<void *> operands = parameters.first(parameters.size() - tensorMaps);
  return recording->exec ? update(node, operands) : record(node, operands);
}

Status Launcher::record(const KernelNode &node, std::span<void *> operands) {
  std::vector<Recording::Node> &nodes = recording->nodes;
  if (nodes.empty()) {
    TW_TRY(recording->graph, gpu.createGraph());
  }
  TW_TRY(GraphNode handle,
         gpu.addNode(recording->graph, node, nodes.empty() ? nullptr : nodes.back().handle));
  std::ranges::transform(operands, std::back_inserter(nodes.emplace_back(handle).operands),
                         valueAt);
  return {};
}

Status Launcher::update(const KernelNode &node, std::span<void *> operands) {
  Recording::Node &known = recording->nodes[launches - 1];
  if (std::ranges::equal(operands, known.operands, {}, valueAt))
    return {};
  TW_CHECK(gpu.updateNode(recording->exec, known.handle, node));
  std::ranges::transform(operands, known.operands.begin(), valueAt);
  return {};
}

Status Launcher::finish() {
  if (!recording || launches == 0)
    return {};
  if (!usesGraph) {
    ++recording->calls;
    return {};
  }
  if (!recording->exec) {
    TW_TRY(recording->exec, gpu.instantiate(recording->graph));
  }
  return gpu.launch(recording->exec, stream);
}

} // namespace tw::cuda
