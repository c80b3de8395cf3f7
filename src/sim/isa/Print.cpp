// vprintf, which the driver supplies. Its values lie in a buffer, each aligned to its size.
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Opcodes.h"
#include "sim/ptx/Decoder.h"

#include <cstdio>

namespace tw::sim {
namespace {

/// An endless kernel must reach its step limit before it has filled the host's memory.
constexpr size_t kMostBytesPerBlock = size_t{16} << 20;
constexpr size_t kMostBytesPerValue = 4096;

/// After a fault, each read gives zero.
class Printer {
public:
  Printer(Warp &warp, int lane, Address values) : warp(warp), lane(lane), next(values) {}

  template <typename T>
  T read(Space space, Address address) const {
    WarpAccess access(warp, space, AccessKind::Read, sizeof(T));
    access.leaveUncounted();
    T value{};
    access.load(lane, address, static_cast<void *>(&value));
    return value;
  }

  std::string format(Address address) {
    const std::string pattern = readString(address);
    std::string text;
    for (size_t start = 0, end = 0; start < pattern.size(); start = end + 1) {
      end = pattern[start] == '%' ? pattern.find_first_not_of("#0+- 123456789.*hlzjt", start + 1)
                                  : start;
      end = std::min(end, pattern.size() - 1);
      text += end == start ? std::string(1, pattern[start])
                           : convert(std::string_view(pattern).substr(start, end - start + 1));
    }
    return text;
  }

  uint32_t valuesTaken = 0;

private:
  std::string readString(Address address) const {
    std::string text;
    while (const char letter = read<char>(Space::Generic, address++))
      text += letter;
    return text;
  }

  template <typename T>
  T take() {
    ++valuesTaken;
    next = alignUp(next, sizeof(T)) + sizeof(T);
    return read<T>(Space::Generic, next - sizeof(T));
  }

  /// What is no conversion is printed as it is.
  std::string convert(std::string_view written) {
    const char kind = written.back();
    std::string own;
    for (const char letter : written.substr(0, written.size() - 1))
      if (letter == '*')
        own += std::to_string(take<int32_t>());
      else if (std::string_view("lzjt").find(letter) == std::string_view::npos)
        own += letter;
    const auto print = [&](std::string_view length, auto value) {
      std::array<char, kMostBytesPerValue> buffer{};
      std::snprintf(buffer.data(), buffer.size(), fmt::format("{}{}{}", own, length, kind).c_str(),
                    value);
      return std::string(buffer.data());
    };
    const auto isOneOf = [&](std::string_view kinds) {
      return kinds.find(kind) != std::string::npos;
    };
    if (isOneOf("diuoxX") && written.find_first_of("lzjt") != std::string_view::npos)
      return print("ll", take<long long>());
    if (isOneOf("diuoxXc"))
      return print("", take<int32_t>());
    if (isOneOf("fFeEgGaA"))
      return print("", take<double>());
    if (kind == 'p')
      return print("", take<void *>());
    if (kind != 's')
      return std::string(written == "%%" ? "%" : written);
    const auto string = take<Address>();
    return print("", string ? readString(string).c_str() : "(null)");
  }

  Warp &warp;
  int lane;
  Address next;
};

} // namespace

void emitPrint(Decoder &d, Address format, Address values, Address result) {
  d.emit([=](Warp &warp, LaneMask lanes) {
    Launch &launch = warp.block.launch;
    const Address locals = warp.frame->locals.start;
    for (int lane : LanesOf{lanes}) {
      const Printer reader(warp, lane, 0);
      Printer printer(warp, lane, reader.read<Address>(Space::Local, locals + values));
      const std::string text = printer.format(reader.read<Address>(Space::Local, locals + format));
      WarpAccess access(warp, Space::Local, AccessKind::Write, sizeof(printer.valuesTaken));
      if (warp.block.isStopped() || !access.store(lane, locals + result, &printer.valuesTaken))
        return;
      const std::scoped_lock lock(launch.printing);
      if (std::string &all = launch.printed[warp.clock.warp / kWarpsPerBlock];
          all.size() < kMostBytesPerBlock)
        all += text;
    }
  });
}

} // namespace tw::sim
