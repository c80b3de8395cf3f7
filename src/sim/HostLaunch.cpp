#include "sim/HostLaunch.h"

#include "sim/ptx/Program.h"

#include <algorithm>
#include <utility>

namespace tw::sim {
namespace {

using Bytes = std::vector<std::byte>;

/// A buffer that is aligned as malloc aligns counts as a fresh allocation. Any other is a view into
/// one, and stays misaligned.
constexpr size_t kHostAlignment = 16;

template <typename T>
Bytes bytesOfValue(T value, size_t count = sizeof(T)) {
  const auto *first = reinterpret_cast<const std::byte *>(&value);
  return {first, first + count};
}

/// The device address of each buffer. Those that overlap become one allocation.
std::vector<Address> mapBuffers(std::span<const HostArgument> arguments, DeviceMemory &memory) {
  const auto bufferAt = [&](size_t index) { return std::get<HostBuffer>(arguments[index]); };
  std::vector<size_t> order;
  for (size_t index = 0; index < arguments.size(); ++index)
    if (std::holds_alternative<HostBuffer>(arguments[index]))
      order.push_back(index);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(bufferAt(i).bytes.data(), i); });

  std::vector<Address> addresses(arguments.size());
  for (auto first = order.begin(); first != order.end();) {
    Allocation joined{.bytes = bufferAt(*first).bytes,
                      .name = fmt::format("argument {}", *first + 1),
                      .isReadOnly = bufferAt(*first).isReadOnly};
    std::byte *start = joined.bytes.data();
    auto last = first + 1;
    for (; last != order.end() && bufferAt(*last).bytes.data() < start + joined.bytes.size();
         ++last) {
      const HostBuffer next = bufferAt(*last);
      joined.bytes = {start,
                      std::max(joined.bytes.size(), next.bytes.data() - start + next.bytes.size())};
      joined.isReadOnly &= next.isReadOnly;
    }
    const Address address =
        memory.map(std::move(joined), reinterpret_cast<uintptr_t>(start) % kHostAlignment);
    for (; first != last; ++first)
      addresses[*first] =
          address + (bufferAt(*first).bytes.data() - start) + bufferAt(*first).offset;
  }
  for (const size_t index : order)
    if (const HostBuffer buffer = bufferAt(index); buffer.isUninitialized)
      memory.forget(addresses[index] - buffer.offset, buffer.bytes.size());
  return addresses;
}

/// Gives an argument's bytes, or none if it cannot have the parameter's size.
struct Encoder {
  std::optional<Bytes> operator()(const HostBuffer &) const { return bytesOfValue(address); }
  std::optional<Bytes> operator()(const RawValue &value) const { return value.bytes; }
  std::optional<Bytes> operator()(double value) const {
    if (size == sizeof(float))
      return bytesOfValue(float(value));
    return bytesOfValue(value);
  }
  std::optional<Bytes> operator()(std::integral auto value) const {
    if (isFloat(type))
      return (*this)(double(value));
    if (size >= sizeof(value))
      return bytesOfValue(value);
    const int64_t span = int64_t{1} << 8 * size;
    if (std::cmp_less(value, -span / 2) || std::cmp_greater_equal(value, span))
      return std::nullopt;
    return bytesOfValue(value, size);
  }

  Address address;
  size_t size;
  Type type;
};

Result<std::vector<Bytes>> encodeArguments(const Kernel &kernel,
                                           std::span<const HostArgument> arguments,
                                           DeviceMemory &memory) {
  const Function &entry = *kernel.entry;
  const SourceLocation place = kernel.program->locate(entry.line);
  if (arguments.size() != entry.parameters.size()) {
    Failure failure = fail(ErrorKind::Input, "'{}' takes {} arguments, but {} were given",
                           entry.name, entry.parameters.size(), arguments.size())
                          .at(place);
    if (arguments.size() + 2 == entry.parameters.size())
      return std::move(failure).note("if Triton made it, pass 0 for its two hidden pointers");
    return std::move(failure);
  }
  const std::vector<Address> addresses = mapBuffers(arguments, memory);
  std::vector<Bytes> values;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Extent &parameter = entry.parameters[index];
    const Type type = kernel.parameterTypes[index];
    const HostArgument &argument = arguments[index];
    std::optional<Bytes> value =
        std::visit(Encoder{addresses[index], parameter.size, type}, argument);
    if (const auto *buffer = std::get_if<HostBuffer>(&argument); buffer && buffer->map) {
      TensorMap map = *buffer->map;
      map.address = addresses[index];
      TW_TRY(const TensorMap::Bytes encoded, map.encode());
      value = bytesOfValue(encoded);
    }
    // Some compilers declare every parameter as untyped bits, which could be a float.
    const bool isFloatForInteger = std::holds_alternative<double>(argument) && !isFloat(type) &&
                                   type != bitsType(bitsOf(type));
    if (!value || value->size() != parameter.size || isFloatForInteger)
      return fail(ErrorKind::Input, "argument {} does not fit {}, which is {} bytes of .{}",
                  index + 1, parameter.name, parameter.size, nameOf(type))
          .at(place);
    values.push_back(std::move(*value));
  }
  return values;
}

/// PTX for a chip that has no record gets the limits of the latest earlier one, or of the first.
const GpuLimits &limitsFor(int sm) {
  const NvidiaChip *best = &nvidiaChips().front();
  for (const NvidiaChip &chip : nvidiaChips())
    if (chip.sm <= sm && chip.sm > best->sm)
      best = &chip;
  return best->limits;
}

} // namespace

Result<Counters> HostLaunch::run() const {
  DeviceMemory memory;
  TW_TRY(const auto module, Module::load(ptx, fileName, memory));
  TW_TRY(const Kernel *found, module->kernel(kernel));
  const GpuLimits &limits = limitsFor(module->sm());
  const int64_t spare =
      std::max<int64_t>(limits.sharedBytesPerGroup - found->staticSharedBytes(), 0);
  const LaunchOptions options{grid, block,
                              dynamicSharedBytes.value_or(found->hasDynamicShared ? spare : 0),
                              stepLimit, cluster};
  TW_CHECK(checkLaunch(*found, options, limits));
  TW_TRY(const std::vector<Bytes> values, encodeArguments(*found, arguments, memory));
  std::vector<const void *> pointers(values.size());
  std::ranges::transform(values, pointers.begin(), [](const Bytes &value) { return value.data(); });
  return launch(*found, options, pointers.data());
}

} // namespace tw::sim
