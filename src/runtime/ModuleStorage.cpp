#include "runtime/ModuleStorage.h"

#include "runtime/Checksum.h"
#include "runtime/DiskBuffer.h"
#include "runtime/Module.h"
#include "runtime/ModuleWriter.h"
#include "runtime/Parallel.h"
#include "support/FileWriting.h"
#include "support/Files.h"

namespace tw::runtime {
namespace {

/// Mapped pieces are let go at once, so that rows of a table that no call reads take no memory.
uint64_t hashOfData(std::string_view bytes, bool isMapped) {
  const std::vector<std::string_view> pieces = piecesOf(bytes);
  std::vector<uint64_t> hashes(pieces.size());
  forEachInParallel(pieces.size(), [&](size_t index) {
    hashes[index] = hashOf(pieces[index]);
    if (isMapped)
      MappedFile::release(pieces[index]);
  });
  return hashOf({reinterpret_cast<const char *>(hashes.data()), hashes.size() * sizeof(uint64_t)});
}

Failure mismatch() {
  return fail(ErrorKind::Input, "the module is truncated or damaged: its checksum does not match")
      .note("copy or compile it again");
}

bool startsWithTables(std::string_view bytes) {
  constexpr int kMaxDepth = 64;
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  // A table and the offset to it take 8 bytes, unless a file makes much of little by sharing one.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(bytes.data()), size, kMaxDepth,
                                 size / 8);
  return format::VerifyModuleBuffer(verifier);
}

/// It comes before the checksum, which another version may have elsewhere.
Status checkVersion(uint32_t version) {
  if (version == kModuleVersion)
    return {};
  return fail(ErrorKind::Unsupported,
              "the module has format version {}, and this Tilewright reads version {}", version,
              kModuleVersion)
      .note("{}compile the module again",
            version > kModuleVersion ? "upgrade Tilewright, or " : "");
}

Result<std::string> verifiedHeadOf(std::string_view contents) {
  constexpr size_t kHeaderBytes = 8;
  if (contents.size() < kHeaderBytes || !format::ModuleBufferHasIdentifier(contents.data()))
    return fail(ErrorKind::Input, "this is not a Tilewright module")
        .note("`tilewright compile` makes one");
  // Only the tables say where the head ends. If they are wrong about it, no checksum is there.
  uint64_t dataBytes = 0;
  if (startsWithTables(contents)) {
    TW_CHECK(checkVersion(format::GetModule(contents.data())->version()));
    dataBytes = format::GetModule(contents.data())->data_bytes();
  }
  const std::string_view stored =
      contents.substr(0, contents.size() - std::min(dataBytes, contents.size()));
  if (stored.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return mismatch();
  std::string head(stored);
  const std::optional<std::string_view> tables = checkedContents(head);
  if (!tables)
    return mismatch();
  if (!startsWithTables(*tables) || (dataBytes > 0 && head.size() % kBufferAlignment != 0))
    return damagedModule("its tables are malformed");
  return head;
}

Result<ModuleStorage::Shared> joined(std::string head, ModuleData data) {
  const format::Module *root = format::GetModule(head.data());
  if (data.bytes.size() != root->data_bytes() ||
      (!data.bytes.empty() && data.hash != root->data_hash()))
    return mismatch();
  return std::make_shared<const ModuleStorage>(std::move(head), std::move(data));
}

} // namespace

Failure damagedModule(std::string_view cause) {
  return fail(ErrorKind::Input, "the module is damaged: {}", cause).note("compile it again");
}

ModuleData ModuleData::of(AlignedBuffer buffer, size_t bytes) {
  const std::string_view contents(reinterpret_cast<const char *>(buffer.data()), bytes);
  return {.bytes = contents,
          .hash = hashOfData(contents, /*isMapped=*/false),
          .buffer = std::make_shared<const AlignedBuffer>(std::move(buffer))};
}

ModuleData ModuleData::of(std::shared_ptr<const DiskBuffer> buffer) {
  return {.bytes = buffer->bytes(),
          .hash = hashOfData(buffer->bytes(), /*isMapped=*/true),
          .disk = std::move(buffer)};
}

Result<ModuleStorage::Shared> ModuleStorage::copyOf(std::string_view contents) {
  TW_TRY(std::string head, verifiedHeadOf(contents));
  const std::string_view data = contents.substr(head.size());
  AlignedBuffer buffer;
  TW_CHECK(buffer.reserve(data.size()));
  data.copy(reinterpret_cast<char *>(buffer.data()), data.size());
  return joined(std::move(head), ModuleData::of(std::move(buffer), data.size()));
}

Result<ModuleStorage::Shared> ModuleStorage::ofFile(const std::filesystem::path &path) {
  std::error_code notRegular;
  if (std::filesystem::file_size(path, notRegular) < kSmallestMapped || notRegular)
    return readFile(path).and_then(copyOf);
  TW_TRY(const std::shared_ptr<const MappedFile> file, MappedFile::open(path));
  TW_TRY(std::string head, verifiedHeadOf(file->bytes()));
  const std::string_view data = file->bytes().substr(head.size());
  return joined(std::move(head),
                {.bytes = data, .hash = hashOfData(data, /*isMapped=*/true), .file = file});
}

const format::Module &ModuleStorage::tables() const { return *format::GetModule(headBytes.data()); }

Status ModuleStorage::save(const std::filesystem::path &path) const {
  TW_CHECK(checkUnchanged());
  std::vector<std::string_view> pieces = piecesOf(dataPart.bytes);
  pieces.insert(pieces.begin(), headBytes);
  return writePieces(path, pieces, [&](std::string_view piece) {
    if (dataPart.isMapped() && piece.data() != headBytes.data())
      MappedFile::release(piece);
  });
}

Status ModuleStorage::checkFile() const {
  if (dataPart.file->isUnchanged(
          [&] { return hashOfData(dataPart.bytes, /*isMapped=*/true) == dataPart.hash; }))
    return {};
  return fail(ErrorKind::Input, "the module's file has been overwritten since it was loaded")
      .at({.file = dataPart.file->path().string()})
      .note("load it again; to replace a module that is in use, rename a new file over it");
}

} // namespace tw::runtime
