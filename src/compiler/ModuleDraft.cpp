#include "compiler/ModuleDraft.h"

#include "graph/ConstantData.h"
#include "graph/GraphDialect.h"
#include "runtime/DiskBuffer.h"
#include "runtime/ModuleWriter.h"
#include "runtime/Parallel.h"

#include "llvm/ADT/ScopeExit.h"

#include <semaphore>

namespace tw {
namespace {

using Done = void (*)(std::string_view);

int64_t aligned(int64_t bytes) { return roundUp(bytes, runtime::kBufferAlignment); }

/// Also fills the gap up to the next constant. It calls `done` with what it has finished.
void write(const StoredConstant &constant, char *place, Done done) {
  const graph::ConstantBytes source(constant.data);
  const int64_t bytes = constant.bytes();
  std::fill(place + bytes, place + aligned(bytes), 0);
  if (constant.layout) {
    tile::packConstant(source.get().data(), constant.data.getElementType(), *constant.layout,
                       reinterpret_cast<std::byte *>(place));
    done({place, place + bytes});
    return;
  }
  source.forEachPiece([&](std::string_view piece) {
    done({place, piece.copy(place, piece.size())});
    place += piece.size();
  });
}

/// Their offsets count from `data`.
void writeAll(std::vector<StoredConstant> constants, char *data, Done done) {
  // Each has both forms of its constant in memory.
  constexpr int kMostWriters = 8;
  std::counting_semaphore<> writers(kMostWriters);
  // The largest go first, so that no thread is left with one at the end.
  std::ranges::sort(constants, std::greater(), &StoredConstant::bytes);
  runtime::forEachInParallel(constants.size(), [&](size_t index) {
    writers.acquire();
    const llvm::scope_exit leave([&] { writers.release(); });
    write(constants[index], data + constants[index].offset, done);
  });
}

Result<runtime::ModuleData> dataOf(std::vector<StoredConstant> constants, int64_t bytes) {
  if (auto disk =
          bytes >= runtime::kSmallestMapped ? runtime::DiskBuffer::create(bytes) : nullptr) {
    writeAll(std::move(constants), disk->data(), runtime::MappedFile::release);
    return runtime::ModuleData::of(std::move(disk));
  }
  runtime::AlignedBuffer memory;
  TW_CHECK(memory.reserve(bytes));
  writeAll(std::move(constants), reinterpret_cast<char *>(memory.data()), [](std::string_view) {});
  return runtime::ModuleData::of(std::move(memory), bytes);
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
  std::vector<StoredConstant> all;
  for (const Block &block : blocks)
    for (const StoredConstant &constant : block.constants)
      all.push_back({constant.data, constant.layout, block.offset + constant.offset});
  TW_TRY(runtime::ModuleData data, dataOf(std::move(all), dataBytes));
  return runtime::moduleOf(std::move(tables), std::move(data));
}

} // namespace tw
