#include "tile/PackedConstant.h"

#include "graph/Kernel.h"

using namespace mlir;

namespace tw::tile {
namespace {

using Dimension = ConstantLayout::Dimension;

constexpr llvm::StringLiteral kSourceAttr = "tile.packed_from";
/// The fields of a ConstantLayout, in order.
constexpr llvm::StringLiteral kLayoutAttr = "tile.packing";
constexpr int64_t kAlignment = 64;

std::vector<int64_t> numbersOf(const ConstantLayout &layout) {
  std::vector<int64_t> numbers{layout.first, layout.packedElements, layout.widens,
                               layout.isUnsigned};
  for (const auto &[size, from, within, width, across] : layout.dimensions)
    llvm::append_values(numbers, size, from, within, width, across);
  return numbers;
}

ConstantLayout layoutFrom(ArrayRef<int64_t> numbers) {
  ConstantLayout layout{numbers[0], numbers[1], numbers[2] != 0, numbers[3] != 0};
  for (numbers = numbers.drop_front(4); !numbers.empty(); numbers = numbers.drop_front(5))
    layout.dimensions.push_back({numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]});
  return layout;
}

/// Moves elements of one type into place, as another.
template <typename From, typename To, int Shift = 0>
struct Mover {
  static void move(const uint8_t *from, To *to) {
    From element;
    std::memcpy(&element, from, sizeof element);
    if constexpr (Shift != 0)
      *to = To{element} << Shift;
    else
      *to = element; // NOLINT(bugprone-signed-char-misuse): it is a number
  }

  static void scatter(const uint8_t *from, To *to, ArrayRef<Dimension> dimensions) {
    const auto [size, stride, within, width, across] = dimensions.front();
    const int64_t step = stride * int64_t{sizeof(From)};
    for (int64_t start = 0; start < size; to += across) {
      const int64_t count = std::min(width, size - start);
      for (int64_t index = 0; index < count; ++index, ++start)
        if (dimensions.size() == 1)
          move(from + start * step, to + index * within);
        else
          scatter(from + start * step, to + index * within, dimensions.drop_front());
    }
  }

  static void pack(const uint8_t *data, ConstantLayout layout, std::byte *packed) {
    int64_t elements = 1;
    for (const Dimension &dimension : layout.dimensions)
      elements *= dimension.size;
    if (elements < layout.packedElements)
      std::memset(packed, 0, layout.packedElements * sizeof(To));
    llvm::stable_sort(layout.dimensions, [](const Dimension &a, const Dimension &b) {
      return std::abs(a.from) > std::abs(b.from);
    });
    scatter(data + layout.first * sizeof(From), reinterpret_cast<To *>(packed), layout.dimensions);
  }
};

auto packerFor(Type type, const ConstantLayout &layout) {
  if (layout.widens && type.isBF16())
    return Mover<uint16_t, uint32_t, 16>::pack;
  if (layout.widens && layout.isUnsigned)
    return Mover<uint8_t, uint16_t>::pack;
  if (layout.widens)
    return type.isInteger(8) ? Mover<int8_t, int16_t>::pack : Mover<_Float16, float>::pack;
  constexpr std::array kBySize{Mover<uint8_t, uint8_t>::pack, Mover<uint16_t, uint16_t>::pack,
                               Mover<uint32_t, uint32_t>::pack, Mover<uint64_t, uint64_t>::pack};
  return kBySize[llvm::Log2_64(graph::storageBytes(type))];
}

} // namespace

Value packedArgument(BlockArgument source, const ConstantLayout &layout, Type type) {
  auto function = cast<func::FuncOp>(source.getOwner()->getParentOp());
  Builder builder(function);
  const DictionaryAttr attributes = builder.getDictionaryAttr(
      {builder.getNamedAttr(kSourceAttr, builder.getI64IntegerAttr(source.getArgNumber())),
       builder.getNamedAttr(kLayoutAttr, builder.getDenseI64ArrayAttr(numbersOf(layout))),
       builder.getNamedAttr(kernel::kAlignmentAttr, builder.getI64IntegerAttr(kAlignment))});
  for (const BlockArgument argument : function.getArguments())
    if (function.getArgAttrDict(argument.getArgNumber()) == attributes)
      return argument;
  (void)function.insertArgument(function.getNumArguments(),
                                MemRefType::get({ShapedType::kDynamic}, type), attributes,
                                source.getLoc());
  return function.getArguments().back();
}

std::optional<PackedConstant> packedConstantOf(func::FuncOp function, unsigned argument) {
  const auto source = function.getArgAttrOfType<IntegerAttr>(argument, kSourceAttr);
  if (!source)
    return std::nullopt;
  return PackedConstant{
      static_cast<unsigned>(source.getInt()),
      layoutFrom(function.getArgAttrOfType<DenseI64ArrayAttr>(argument, kLayoutAttr))};
}

int64_t packedBytes(Type type, const ConstantLayout &layout) {
  return layout.packedElements * graph::storageBytes(type) * (layout.widens ? 2 : 1);
}

void packConstant(const uint8_t *data, Type type, const ConstantLayout &layout, std::byte *packed) {
  packerFor(type, layout)(data, layout, packed);
}

} // namespace tw::tile
