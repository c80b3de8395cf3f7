#include "frontend/onnx/ExternalData.h"

#include "support/OutOfMemory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <fstream>

namespace fs = std::filesystem;

namespace tw::frontend::onnx {
namespace {

bool isInside(const fs::path &file, const fs::path &folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// If the model is a link, as in Hugging Face's cache, the folder that it really is in counts too.
Result<fs::path> findBeside(const fs::path &model, const fs::path &location) {
  const auto outside = [&] {
    return fail(ErrorKind::Input, "the weights in '{}' lie outside the model's folder",
                location.string())
        .note("external weights must be in the folder of the model, or below it");
  };
  if (location.is_absolute() || llvm::is_contained(location, ".."))
    return outside();
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  const fs::path realFolder = fs::canonical(model, error).parent_path();
  fs::path file = fs::canonical(folder / location, error);
  if (error)
    return fail(ErrorKind::Input, "cannot read the weights in '{}': {}", location.string(),
                error.message())
        .note("that file belongs beside the model");
  if (!isInside(file, folder) && !isInside(file, realFolder))
    return outside();
  return file;
}

} // namespace

Result<Bytes> readExternalData(const fs::path &model, std::map<std::string, std::string> entries,
                               uint64_t size) {
  const std::string &location = entries["location"];
  uint64_t offset = 0;
  uint64_t length = size;
  for (const auto &[key, number] : {std::pair("offset", &offset), {"length", &length}})
    if (entries.contains(key) && llvm::StringRef(entries[key]).getAsInteger(10, *number))
      return fail(ErrorKind::Input, "'{}' is not a valid {} of external data", entries[key], key);
  if (length != size)
    return fail(ErrorKind::Input, "its shape needs {} bytes, but it has {}", size, length);

  TW_TRY(const fs::path file, findBeside(model, location));
  std::error_code error;
  const uint64_t available = fs::file_size(file, error);
  if (error)
    return fail(ErrorKind::Input, "cannot read the weights in '{}': {}", location, error.message());
  if (offset > available || size > available - offset)
    return fail(ErrorKind::Input, "'{}' has {} bytes, too few for {} at the offset {}", location,
                available, size, offset);
  // Read and not mapped: a module keeps its source, which a new export must not change under it.
  const std::shared_ptr<char[]> bytes(new (std::nothrow) char[size]);
  if (!bytes)
    return fail(ErrorKind::Device, "{}: cannot allocate {} bytes of weights", kOutOfMemory, size);
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(offset).read(bytes.get(), size))
    return fail(ErrorKind::Input, "cannot read the weights in '{}': {}", location,
                std::generic_category().message(errno));
  return Bytes{{bytes.get(), size}, bytes};
}

} // namespace tw::frontend::onnx
