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

template <typename From, typename To, typename Convert>
void scatter(const From *from, To *to, ArrayRef<Dimension> dimensions, Convert convert) {
  const Dimension &outermost = dimensions.front();
  for (int64_t start = 0; start < outermost.size; to += outermost.across) {
    const int64_t count = std::min(outermost.width, outermost.size - start);
    for (int64_t index = 0; index < count; ++index, ++start)
      if (dimensions.size() == 1)
        to[index * outermost.within] = convert(from[start * outermost.from]);
      else
        scatter(from + start * outermost.from, to + index * outermost.within,
                dimensions.drop_front(), convert);
  }
}

template <typename From, typename Convert = std::identity>
std::vector<uint8_t> packAs(std::span<const uint8_t> data, ConstantLayout layout,
                            Convert convert = {}) {
  using To = std::remove_cvref_t<std::invoke_result_t<Convert, From>>;
  std::vector<uint8_t> packed(layout.packedElements * sizeof(To));
  llvm::stable_sort(layout.dimensions, [](const Dimension &a, const Dimension &b) {
    return std::abs(a.from) > std::abs(b.from);
  });
  scatter(reinterpret_cast<const From *>(data.data()) + layout.first,
          reinterpret_cast<To *>(packed.data()), layout.dimensions, convert);
  return packed;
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

std::vector<uint8_t> packConstant(std::span<const uint8_t> data, Type type,
                                  const ConstantLayout &layout) {
  if (layout.widens && type.isBF16())
    return packAs<uint16_t>(data, layout, [](uint32_t bits) { return bits << 16; });
  if (layout.widens && layout.isUnsigned)
    return packAs<uint8_t>(data, layout, [](uint16_t wide) { return wide; });
  if (layout.widens && type.isInteger(8))
    return packAs<int8_t>(data, layout, [](int16_t wide) { return wide; });
  if (layout.widens)
    return packAs<_Float16>(data, layout, [](float wide) { return wide; });
  switch (graph::storageBytes(type)) {
  case 1:
    return packAs<uint8_t>(data, layout);
  case 2:
    return packAs<uint16_t>(data, layout);
  case 4:
    return packAs<uint32_t>(data, layout);
  default:
    return packAs<uint64_t>(data, layout);
  }
}

} // namespace tw::tile
