#include "cli/Npy.h"

#include "runtime/Layout.h"
#include "support/Files.h"
#include "support/SizeExpr.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

namespace tw::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 64; // as in NumPy
constexpr uint32_t kMaxHeaderBytes = 1 << 20;
constexpr int64_t kHeaderAlignment = 64;

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> isFortranOrder;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : text(text) {}

  Result<Header> parse() {
    if (take("{") && takeList("}", [&] { return takeEntry(); }) && header.descr &&
        header.isFortranOrder && header.shape)
      return header;
    if (text.starts_with('['))
      return fail(ErrorKind::Type, "the array holds records, and not plain numbers");
    return fail(ErrorKind::Input, "the .npy header is damaged");
  }

private:
  bool take(std::string_view word) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    const bool found = text.starts_with(word);
    text.remove_prefix(found ? word.size() : 0);
    return found;
  }

  template <typename TakeItem>
  bool takeList(std::string_view end, TakeItem takeItem) {
    while (!take(end)) {
      if (!takeItem())
        return false;
      if (!take(","))
        return take(end);
    }
    return true;
  }

  std::optional<std::string_view> takeString() {
    const size_t end = take("'") ? text.find('\'') : take("\"") ? text.find('"') : text.npos;
    if (end == text.npos)
      return std::nullopt;
    const std::string_view string = text.substr(0, end);
    text.remove_prefix(end + 1);
    return string;
  }

  bool takeSize() {
    int64_t size = -1;
    text = {std::from_chars(text.begin(), text.end(), size).ptr, text.end()};
    take("L"); // from Python 2
    header.shape->push_back(size);
    return size >= 0 && header.shape->size() <= kMaxRank;
  }

  bool takeEntry() {
    const std::optional<std::string_view> key = takeString();
    if (!take(":"))
      return false;
    if (key == "descr")
      return (header.descr = takeString()).has_value();
    if (key == "fortran_order")
      return header.isFortranOrder.emplace(take("True")) || take("False");
    header.shape.emplace();
    return key == "shape" && take("(") && takeList(")", [&] { return takeSize(); });
  }

  std::string_view text;
  Header header;
};

/// NumPy's name for the type, without the byte order.
std::string typeCodeOf(ElementType type) {
  constexpr std::string_view kClassLetters = "biuf";
  const char letter = kClassLetters[static_cast<int>(infoOf(type).typeClass)];
  const bool isOpaque = type == ElementType::BF16 || type == ElementType::F8E4M3;
  return fmt::format("{}{}", isOpaque ? 'V' : letter, bytesOf(type));
}

Result<ElementType> parseDescr(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (size_t index = 0; index < kElementInfo.size(); ++index)
    if (typeCodeOf(static_cast<ElementType>(index)) == code)
      return static_cast<ElementType>(index);
  return fail(ErrorKind::Type, "the array has the type {:?}, which is not supported", descr)
      .note("save it as floats of 16 to 64 bits, integers or bools");
}

/// A file or a pipe, which is read once from its start.
class Input {
public:
  explicit Input(const std::filesystem::path &path) : stream(path, std::ios::binary) {}

  Status checkReadable() const {
    if (stream.is_open() && !stream.bad())
      return {};
    return fail(ErrorKind::Input, "cannot read the file: {}", std::strerror(errno));
  }

  /// Of as many bytes as there are.
  std::string takeUpTo(size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(stream.read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
  }

  Status take(std::span<std::byte> bytes, std::string_view what) {
    if (stream.read(reinterpret_cast<char *>(bytes.data()), std::ssize(bytes)))
      return {};
    TW_CHECK(checkReadable());
    return truncated(what, std::ssize(bytes), stream.gcount());
  }

  /// A pipe cannot tell, and passes.
  Status checkHolds(int64_t count, std::string_view what) {
    const int64_t here = stream.tellg();
    if (here < 0)
      return {};
    const int64_t left = static_cast<int64_t>(stream.seekg(0, std::ios::end).tellg()) - here;
    stream.seekg(here);
    return left < count ? truncated(what, count, left) : Status();
  }

private:
  static Failure truncated(std::string_view what, int64_t count, int64_t left) {
    return fail(ErrorKind::Input, "the file is truncated: {} takes {} bytes, but only {} are left",
                what, count, left);
  }

  std::ifstream stream;
};

Result<std::string> takeHeaderText(Input &input) {
  const std::string magic = input.takeUpTo(kMagic.size());
  TW_CHECK(input.checkReadable());
  if (magic.starts_with("PK"))
    return fail(ErrorKind::Input, "this is a zip archive, such as an .npz, and not a .npy file")
        .note("unzip it, and name the arrays in it one by one");
  if (magic != kMagic)
    return fail(ErrorKind::Input, "this is not a .npy file").note("write one with numpy.save");
  std::array<std::byte, 2> majorAndMinor{};
  TW_CHECK(input.take(majorAndMinor, "its version"));
  const int version = std::to_integer<int>(majorAndMinor[0]);
  if (version < 1 || version > 3)
    return fail(ErrorKind::Unsupported, "the .npy format has version {}; 1 to 3 are known",
                version);
  uint32_t length = 0;
  TW_CHECK(input.take(std::as_writable_bytes(std::span(&length, 1)).first(version == 1 ? 2 : 4),
                      "its header's length"));
  if (length > kMaxHeaderBytes)
    return fail(ErrorKind::Input, "a .npy header may have up to {} bytes", kMaxHeaderBytes);
  std::string text(length, '\0');
  TW_CHECK(input.take(std::as_writable_bytes(std::span(text)), "its header"));
  return text;
}

template <typename Word>
void swapBytesOf(std::span<std::byte> bytes) {
  for (Word &word : std::span(reinterpret_cast<Word *>(bytes.data()), bytes.size() / sizeof(Word)))
    word = __builtin_bswap64(word) >> (64 - 8 * sizeof(Word));
}

void swapBytes(const HostArray &array) {
  static constexpr std::array kByWidth{swapBytesOf<uint8_t>, swapBytesOf<uint16_t>,
                                       swapBytesOf<uint32_t>, swapBytesOf<uint64_t>};
  kByWidth[std::countr_zero<unsigned>(bytesOf(array.type))](array.bytes());
}

void copyFromFortranOrder(const HostArray &stored, const HostArray &array) {
  std::vector<int64_t> strides(array.shape.size(), 1);
  for (size_t dim = 1; dim < strides.size() && array.count > 0; ++dim)
    strides[dim] = strides[dim - 1] * array.shape[dim - 1];
  runtime::copyOnHost(array.view(), {stored.bytes().data(), array.type, array.shape, strides});
}

Result<HostArray> takeArray(Input &input) {
  TW_TRY(const std::string text, takeHeaderText(input));
  TW_TRY(const Header header, HeaderParser(text).parse());
  TW_TRY(const ElementType type, parseDescr(*header.descr));
  const Shape shape(header.shape->begin(), header.shape->end());
  const std::string what =
      fmt::format("an array of {} with shape {}", nameOf(type), formatShape(shape));
  TW_CHECK(input.checkHolds(*(elementCount(shape) * bytesOf(type)).constant(), what));
  TW_TRY(HostArray stored, HostArray::allocate(type, *header.shape));
  const std::span<std::byte> elements = stored.bytes();
  TW_CHECK(input.take(elements, what));
  if (header.descr->starts_with('>'))
    swapBytes(stored);
  if (!*header.isFortranOrder)
    return stored;
  TW_TRY(HostArray array, HostArray::allocate(type, *header.shape));
  copyFromFortranOrder(stored, array);
  return array;
}

} // namespace

Result<HostArray> readNpy(const std::filesystem::path &path) {
  Input input(path);
  Result<HostArray> array = takeArray(input);
  if (!array)
    return Failure(std::move(array.error())).at({.file = path.string()});
  return array;
}

Status writeNpy(const std::filesystem::path &path, const HostArray &array) {
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  bytesOf(array.type) == 1 ? '|' : '<', typeCodeOf(array.type),
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  const int64_t before = kMagic.size() + 4; // the version and the header's length
  header.resize(roundUp(before + std::ssize(header) + 1, kHeaderAlignment) - before, ' ');
  header.back() = '\n';

  std::string start(kMagic);
  start += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  const std::span<std::byte> elements = array.bytes();
  return writeFile(
      path, {start, header, {reinterpret_cast<const char *>(elements.data()), elements.size()}});
}

} // namespace tw::cli
