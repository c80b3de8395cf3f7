#include "compiler/ModuleDraft.h"

#include "graph/ConstantData.h"
#include "graph/GraphDialect.h"
#include "runtime/ModuleWriter.h"
#include "runtime/Parallel.h"

namespace tw {
namespace {

int64_t aligned(int64_t bytes) { return roundUp(bytes, runtime::kBufferAlignment); }

/// Also fills the gap up to the next constant.
void write(const StoredConstant &constant, std::byte *place) {
  const graph::ConstantBytes source(constant.data);
  const int64_t bytes = constant.bytes();
  if (constant.layout)
    tile::packConstant(source.get().data(), constant.data.getElementType(), *constant.layout,
                       place);
  else
    llvm::copy(source.get(), reinterpret_cast<uint8_t *>(place));
  std::fill(place + bytes, place + aligned(bytes), std::byte{0});
}

} // namespace

int64_t StoredConstant::bytes() const {
  return layout ? tile::packedBytes(data.getElementType(), *layout)
                : data.getNumElements() * graph::storageBytes(data.getElementType());
}

format::FunctionT &ModuleDraft::addFunction(const Signature &signature) {
  format::FunctionT &function =
      *tables.functions.emplace_back(std::make_unique<format::FunctionT>());
  function.signature = runtime::toFormat(signature);
  return function;
}

void ModuleDraft::setConstants(format::VariantT &variant, std::vector<StoredConstant> constants) {
  if (constants.empty())
    return;
  const int64_t bytes = constants.back().offset + constants.back().bytes();
  const auto same = std::ranges::find(blocks, constants, &Block::constants);
  variant.constants_bytes = bytes;
  variant.constants_at = same != blocks.end() ? same->offset : dataBytes;
  if (same == blocks.end()) {
    blocks.push_back({std::move(constants), dataBytes});
    dataBytes += aligned(bytes);
  }
}

Result<runtime::Module> ModuleDraft::finish() && {
  runtime::AlignedBuffer data;
  TW_CHECK(data.reserve(dataBytes));
  std::vector<std::pair<const StoredConstant *, std::byte *>> places;
  for (const Block &block : blocks)
    for (const StoredConstant &constant : block.constants)
      places.emplace_back(&constant, data.data() + block.offset + constant.offset);
  // The largest go first, so that no thread is left with one at the end.
  std::ranges::sort(places, std::greater(), [](const auto &it) { return it.first->bytes(); });
  runtime::forEachInParallel(
      places.size(), [&](size_t index) { write(*places[index].first, places[index].second); });
  return runtime::moduleOf(std::move(tables), runtime::ModuleData::of(std::move(data), dataBytes));
}

} // namespace tw
