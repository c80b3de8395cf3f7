// Modules whose checksums match, so that their contents are verified. Their code is never loaded.
#include "Fuzzer.h"
#include "runtime/Binding.h"
#include "runtime/Checksum.h"
#include "runtime/ModuleWriter.h"

#include <random>

namespace tw {
namespace {

using namespace runtime;

uint64_t hashOfData(std::string_view data) {
  AlignedBuffer buffer;
  expect(buffer.reserve(data.size()).has_value(), "there is memory for the data");
  data.copy(reinterpret_cast<char *>(buffer.data()), data.size());
  return ModuleData::of(std::move(buffer), data.size()).hash;
}

std::string withChecksums(std::string bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
  const uint64_t dataBytes =
      format::VerifyModuleBuffer(verifier) ? format::GetModule(bytes.data())->data_bytes() : 0;
  if (bytes.size() < kChecksumBytes || dataBytes > bytes.size() - kChecksumBytes)
    return bytes;
  const std::string data = bytes.substr(bytes.size() - dataBytes);
  if (!data.empty())
    flatbuffers::GetMutableRoot<flatbuffers::Table>(bytes.data())
        ->SetField(format::Module::VT_DATA_HASH, hashOfData(data));
  return withChecksum(bytes.substr(0, bytes.size() - dataBytes - kChecksumBytes)) + data;
}

/// What a caller does before a call: it evaluates the sizes, and asks for the results' shapes.
void prepareCall(const Signature &signature) {
  const std::vector<int64_t> symbols(signature.symbols.size(), 4);
  std::vector<std::vector<int64_t>> shapes(signature.arguments.size());
  std::vector<ArrayView> arguments;
  double scalar = 4;
  for (const Parameter &parameter : signature.arguments) {
    std::vector<int64_t> &shape = shapes[arguments.size()];
    for (const SizeExpr &size : parameter.shape)
      shape.push_back(size.evaluate(symbols));
    arguments.push_back({&scalar, parameter.type, shape, shape});
  }
  isAccepted(resultShapes(signature, arguments));
}

} // namespace

void fuzz(std::string_view input) {
  const Result<Module> module = Module::fromBytes(withChecksums(std::string(input)));
  if (isAccepted(module))
    for (const Function &function : module->functions())
      prepareCall(function.signature);
}

} // namespace tw

/// Bytes that move would break every offset, so it mostly changes a few in place.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  constexpr size_t kWindow = 16;
  std::minstd_rand random(seed);
  if (size <= kWindow || random() % 16 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  LLVMFuzzerMutate(data + random() % (size - kWindow), kWindow, kWindow);
  return size;
}
