#include "compiler/SourceLines.h"

#include "graph/Diagnostics.h"
#include "runtime/ModuleWriter.h"

#include <set>

using namespace mlir;

namespace tw {

SourceLines::SourceLines(Operation *function) {
  DenseMap<Location, int64_t> known; // since many ops have the same
  function->walk([&](Operation *op) {
    const auto [entry, isNew] = known.try_emplace(op->getLoc(), -1);
    if (const SourceLocation place = isNew ? sourceLocationOf(op->getLoc()) : SourceLocation();
        place.line > 0) {
      entry->second = indices.try_emplace({place.file, place.line}, lines.size()).first->second;
      if (indices.size() > lines.size())
        lines.push_back({place.file, place.line});
    }
    indexOfEachOp += std::to_string(entry->second) + " ";
  });
}

std::optional<uint32_t> SourceLines::indexOf(Location location) const {
  const SourceLocation place = sourceLocationOf(location);
  const auto found = indices.find({place.file, place.line});
  return found != indices.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<uint32_t> SourceLines::indicesOf(Operation *kernel) const {
  std::set<uint32_t> found;
  for (Operation &op : kernel->getRegion(0).front().without_terminator())
    if (const auto index = indexOf(op.getLoc()); index && !op.hasTrait<OpTrait::ConstantLike>())
      found.insert(*index);
  return {found.begin(), found.end()};
}

void SourceLines::store(format::FunctionT &function) const {
  for (const SourceLocation &place : lines)
    addLine(function, place);
}

void addLine(format::FunctionT &function, const SourceLocation &place) {
  auto &stored = *function.lines.emplace_back(std::make_unique<format::SourceLineT>());
  stored.file = place.file;
  stored.line = place.line;
}

Result<runtime::Module> relocate(runtime::Module module, ArrayRef<SourceLines> present) {
  const format::Module *root = &module.storage().tables();
  std::unique_ptr<format::ModuleT> moved; // only if a line has
  for (size_t function = 0; function < flatbuffers::VectorLength(root->functions()); ++function) {
    const auto *lines = root->functions()->Get(function)->lines();
    for (size_t index = 0; index < flatbuffers::VectorLength(lines); ++index) {
      const SourceLocation stored{flatbuffers::GetString(lines->Get(index)->file()),
                                  lines->Get(index)->line()};
      const SourceLocation &now = present[function].all()[index];
      if (now.file == stored.file && now.line == stored.line)
        continue;
      if (!moved)
        moved.reset(root->UnPack());
      moved->functions[function]->lines[index]->file = now.file;
      moved->functions[function]->lines[index]->line = now.line;
    }
  }
  if (moved)
    return runtime::moduleOf(std::move(*moved), module.storage().data());
  return module;
}

} // namespace tw
