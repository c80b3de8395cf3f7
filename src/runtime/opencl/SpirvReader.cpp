#include "runtime/opencl/SpirvReader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace tw::opencl {
namespace {

constexpr uint32_t kMagic = 0x07230203;
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kWorkgroupStorage = 4;

enum Opcode : uint16_t {
  Extension = 10,
  EntryPoint = 15,
  TypeBool = 20,
  TypeInt = 21,
  TypeFloat = 22,
  TypePointer = 32,
  Function = 54,
  FunctionParameter = 55,
  Decorate = 71,
};
constexpr uint32_t kLinkageDecoration = 41;

/// Parts of the names of the extensions, and of the builtins that stand for them.
constexpr std::array<std::string_view, 5> kMarksOfDpas{
    "matrix_multiply_accumulate", "matrix_mad", "MatrixMultiplyAccumulate", "2d_block", "2DBlock"};

using Words = std::span<const uint32_t>;

std::string_view textIn(Words words) {
  const std::string_view all(reinterpret_cast<const char *>(words.data()), words.size_bytes());
  return all.substr(0, all.find('\0'));
}

/// SPIR-V declares entry points, then types, and then functions, so one pass is enough.
class Reader {
public:
  /// `words` has the operands, and then zeros up to the third.
  void read(uint32_t opcode, Words words) {
    using enum KernelParameter::Kind;
    switch (opcode) {
    case Extension:
      return noteImport(textIn(words));
    case Decorate:
      return noteImport(words[1] == kLinkageDecoration ? textIn(words.subspan(2)) : "");
    case EntryPoint:
      names[words[1]] = textIn(words.subspan(2));
      break;
    case TypeBool:
      types[words[0]] = {Value, 1};
      break;
    case TypeInt:
    case TypeFloat:
      types[words[0]] = {Value, static_cast<int>(std::clamp(words[1] / 8, 1U, 8U))};
      break;
    case TypePointer:
      types[words[0]] = {words[1] == kWorkgroupStorage ? SharedMemory : Pointer};
      break;
    case Function:
      parameters = names.contains(words[1]) ? &module.kernels[names[words[1]]] : nullptr;
      break;
    case FunctionParameter:
      if (parameters != nullptr)
        parameters->push_back(types[words[0]]);
      break;
    default:
      break;
    }
  }

  SpirvModule module;

private:
  void noteImport(std::string_view name) {
    for (const std::string_view mark : kMarksOfDpas)
      module.needsDpas |= name.find(mark) != name.npos;
  }

  std::map<uint32_t, std::string> names; // of the functions that are kernels
  std::map<uint32_t, KernelParameter> types;
  std::vector<KernelParameter> *parameters = nullptr; // of the kernel that is being read
};

} // namespace

Result<SpirvModule> readSpirv(std::string_view bytes) {
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  if (words.size() < kHeaderWords || std::memcmp(bytes.data(), &kMagic, sizeof kMagic) != 0)
    return fail(ErrorKind::Input, "the module's code for xe is not SPIR-V");
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(uint32_t));

  Reader reader;
  std::vector<uint32_t> operands;
  for (Words rest = Words(words).subspan(kHeaderWords); !rest.empty();) {
    const size_t length = rest.front() >> 16;
    if (length == 0 || length > rest.size())
      return fail(ErrorKind::Input, "the module's SPIR-V is cut short");
    operands.assign(rest.begin() + 1, rest.begin() + length);
    operands.resize(std::max<size_t>(operands.size(), 3));
    reader.read(rest.front() & 0xFFFF, operands);
    rest = rest.subspan(length);
  }
  return std::move(reader.module);
}

} // namespace tw::opencl
