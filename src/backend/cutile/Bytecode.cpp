// A file is a header and sections. Functions name types, strings, constants and debug records by
// their places in tables, and values by the order in which they come into scope.
#include "backend/cutile/Module.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/LEB128.h"

#include <map>

using namespace mlir;

namespace tw::cutile {
namespace {

enum Section : uint8_t { End, Strings, Functions, Debug, Constants, Types };
enum TypeTag : uint8_t { Pointer = 12, Tile, TensorView, PartitionView, Function, Token };
enum AttributeTag : uint8_t { Integer = 1, Float, DivBy = 8, Dictionary = 10, Hints, Bounds };
enum DebugTag : uint8_t { CompileUnit = 1, File, Place = 4, Subprogram };

uint8_t tagOfElement(Type type) {
  MLIRContext *context = type.getContext();
  const std::initializer_list<Type> byTag{
      IntegerType::get(context, 1),  IntegerType::get(context, 8),  IntegerType::get(context, 16),
      IntegerType::get(context, 32), IntegerType::get(context, 64), Float16Type::get(context),
      BFloat16Type::get(context),    Float32Type::get(context),     FloatTF32Type::get(context),
      Float64Type::get(context)};
  return llvm::find(byTag, type) - byTag.begin();
}

APInt bitsOf(TypedAttr number) {
  auto real = dyn_cast<FloatAttr>(number);
  return real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(number).getValue();
}

struct Bytes {
  /// Tags are below 128, so a byte and a number are the same for them.
  Bytes &numbers(std::initializer_list<uint64_t> values) {
    llvm::raw_string_ostream stream(data);
    for (const uint64_t value : values)
      llvm::encodeULEB128(value, stream);
    return *this;
  }
  Bytes &number(uint64_t value) { return numbers({value}); }
  /// With the sign in the lowest bit.
  Bytes &signedNumber(int64_t value) {
    return number((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
  }
  Bytes &fixed(uint64_t value, size_t width) {
    for (size_t byte = 0; byte < width; ++byte)
      data += static_cast<char>(value >> (8 * byte));
    return *this;
  }
  Bytes &list(const Extents &values, size_t width) {
    number(values.size());
    for (const int64_t value : values)
      fixed(value, width);
    return *this;
  }
  Bytes &alignTo(size_t alignment) {
    data.resize(llvm::alignTo(data.size(), alignment), '\xCB');
    return *this;
  }
  Bytes &append(const Bytes &more) {
    data += more.data;
    return *this;
  }

  std::string data;
};

class Table {
public:
  uint64_t indexOf(const Bytes &item) {
    const auto [place, isNew] = indices.emplace(item.data, indices.size());
    if (isNew) {
      starts.push_back(contents.data.size());
      contents.append(item);
    }
    return place->second;
  }

  /// Appends it to `section`, with offsets of `width` bytes.
  Bytes writeTo(Bytes section, size_t width) const {
    section.number(starts.size()).alignTo(width);
    for (const size_t start : starts)
      section.fixed(start, width);
    return section.append(contents);
  }

private:
  std::map<std::string, uint64_t> indices;
  std::vector<size_t> starts;
  Bytes contents;
};

class Writer {
public:
  Writer(const TileModule &module, Version version) : module(module), version(version) {}

  std::string run() {
    Bytes functions;
    functions.number(module.entries.size());
    for (const Entry &each : module.entries)
      functions.append(function(each));

    Bytes file{std::string("\x7FTileIR\0", 8)};
    file.fixed(version.major, 1).fixed(version.minor, 1).fixed(0, 2);
    auto add = [&](Section section, size_t alignment, const Bytes &contents) {
      constexpr int kIsAligned = 0x80;
      file.fixed(section | kIsAligned, 1).numbers({contents.data.size(), alignment});
      file.alignTo(alignment).append(contents);
    };
    add(Functions, 8, functions);
    add(Constants, 8, constants.writeTo({}, 8));
    add(Debug, 8, debugSection());
    add(Types, 4, types.writeTo({}, 4));
    add(Strings, 4, strings.writeTo({}, 4));
    return file.number(End).data;
  }

private:
  uint64_t indexOf(std::string_view text) { return strings.indexOf({std::string(text)}); }
  uint64_t indexOf(Type element) { return types.indexOf(Bytes().number(tagOfElement(element))); }

  uint64_t indexOf(const ValueType &type) {
    if (type.kind == ValueType::Kind::Token)
      return types.indexOf(Bytes().number(Token));
    uint64_t element = indexOf(type.element);
    if (type.holdsPointers)
      element = types.indexOf(Bytes().numbers({Pointer, element}));
    if (type.kind == ValueType::Kind::Tile)
      return types.indexOf(Bytes().numbers({Tile, element}).list(type.shape, 8));
    const uint64_t tensor = types.indexOf(
        Bytes().numbers({TensorView, element}).list(type.sizes, 8).list(type.strides, 8));
    return type.kind == ValueType::Kind::TensorView ? tensor : partitionOf(tensor, type);
  }

  uint64_t partitionOf(uint64_t tensor, const ValueType &type) {
    const bool hasFlagsFirst = version >= Version{13, 3};
    const auto dims = llvm::seq<int64_t>(std::ssize(type.shape));
    Bytes bytes;
    bytes.number(PartitionView);
    if (hasFlagsFirst)
      bytes.number(type.padding.has_value());
    bytes.list(type.shape, 4).number(tensor).list({dims.begin(), dims.end()}, 4);
    if (!hasFlagsFirst)
      bytes.number(type.padding.has_value());
    return types.indexOf(type.padding ? bytes.number(type.padding->code) : bytes);
  }

  Bytes typesOf(const Ids &values) {
    Bytes bytes;
    for (const Id value : values)
      bytes.number(indexOf(entry->types[value]));
    return bytes;
  }

  Bytes function(const Entry &next) {
    constexpr int kIsKernel = 2;
    constexpr int kHasHints = 4;
    entry = &next;
    numbers.assign(next.types.size(), 0);
    inScope = 0;
    places.emplace_back(placeOf(next.name), 1);

    const Ids &parameters = next.body.arguments;
    const uint64_t signature = types.indexOf(
        Bytes().numbers({Function, parameters.size()}).append(typesOf(parameters)).number(0));
    code = {};
    define(parameters);
    for (const Op &op : next.body.ops)
      write(op);
    return Bytes()
        .numbers({indexOf(next.name), signature, kIsKernel | kHasHints, places.size()})
        .append(hints())
        .number(code.data.size())
        .append(code);
  }

  Bytes hints() {
    constexpr uint8_t kI32 = 3;
    const auto known = llvm::filter_to_vector(
        entry->hints, [&](const Hint &hint) { return hint.since <= version; });
    Bytes bytes;
    bytes.numbers({Hints, 1, indexOf(module.chip), Dictionary, known.size()});
    for (const Hint &hint : known)
      bytes.numbers({indexOf(hint.name), Integer, types.indexOf(Bytes().number(kI32))})
          .number(hint.value);
    return bytes;
  }

  void define(const Ids &values) {
    for (const Id value : values)
      numbers[value] = inScope++;
  }

  void write(const Op &op) {
    ++places.back().second;
    code.number(op.kind.code);
    if (op.kind.lists != 0 || !op.regions.empty())
      code.number(op.results.size());
    code.append(typesOf(op.results));
    for (const OpAttribute &attribute : op.attributes)
      std::visit([&](const auto &known) { write(known); }, attribute);
    for (auto [group, operands] : llvm::enumerate(op.operands)) {
      if ((op.kind.lists >> group & 1) != 0)
        code.number(operands.size());
      for (const Id operand : operands)
        code.number(numbers[operand]);
    }
    if (!op.regions.empty())
      code.number(op.regions.size());
    for (const Region &region : op.regions)
      write(region);
    define(op.results);
  }

  void write(const Region &region) {
    constexpr int kBlocks = 1;
    const uint64_t outside = inScope;
    code.numbers({kBlocks, region.arguments.size()}).append(typesOf(region.arguments));
    code.number(region.ops.size());
    define(region.arguments);
    for (const Op &op : region.ops)
      write(op);
    inScope = outside;
  }

  void write(const Option &option) {
    if (option.since <= version)
      code.number(option.code);
  }
  void write(const Dimension &dimension) { code.number(dimension.number); }
  void write(const Permutation &permutation) { code.list(permutation.dims, sizeof(int32_t)); }
  void write(const DivisibleBy &fact) { code.number(DivBy).number(fact.divisor).number(0); }
  void write(const Bounded &fact) {
    constexpr int kHasBothBounds = 3;
    code.numbers({Bounds, kHasBothBounds}).signedNumber(fact.least).signedNumber(fact.most);
  }

  /// One element stands for all. Extended with its sign, true is the 0xFF that it has to be.
  void write(const Splat &splat) {
    const APInt bits = bitsOf(splat.value);
    const size_t width = llvm::divideCeil(bits.getBitWidth(), 8);
    code.number(constants.indexOf(Bytes().number(width).fixed(bits.getSExtValue(), width)));
  }

  /// As a list of one.
  void write(const Identity &identity) {
    const bool isFloat = isa<FloatAttr>(identity.value);
    const uint64_t bits = bitsOf(identity.value).getZExtValue();
    code.numbers({1, isFloat ? Float : Integer, indexOf(identity.value.getType())});
    if (isFloat)
      code.signedNumber(static_cast<int64_t>(bits));
    else
      code.number(bits);
  }

  /// tileiras keeps its PTX only for code that has places. Each kernel is line 1 of a file with its
  /// name, so that is also what an error points at.
  uint64_t placeOf(std::string_view kernel) {
    auto record = [&](std::initializer_list<uint64_t> fields) {
      return debugRecords.indexOf(Bytes().numbers(fields)) + 1;
    };
    const uint64_t name = indexOf(kernel);
    const uint64_t unit = record({CompileUnit, record({File, indexOf("kernels"), indexOf("")})});
    const uint64_t file = record({File, name, indexOf("")});
    return record({Place, record({Subprogram, file, 1, name, name, unit, 1}), name, 1, 1});
  }

  Bytes debugSection() const {
    Bytes section;
    section.number(places.size()).alignTo(4);
    uint64_t total = 0;
    for (const auto &[place, count] : places)
      section.fixed(std::exchange(total, total + count), 4);
    section.number(total).alignTo(8);
    for (const auto &[place, count] : places)
      for (uint64_t op = 0; op < count; ++op)
        section.fixed(place, 8);
    return debugRecords.writeTo(section, 4);
  }

  const TileModule &module;
  Version version;
  Table strings;
  Table types;
  Table constants;
  Table debugRecords;
  /// For each function, its debug record and how many have that: itself and its ops.
  std::vector<std::pair<uint64_t, uint64_t>> places;

  const Entry *entry = nullptr;
  Bytes code;
  std::vector<uint64_t> numbers; // by Id
  uint64_t inScope = 0;
};

} // namespace

std::string writeBytecode(const TileModule &module, Version version) {
  return Writer(module, version).run();
}

} // namespace tw::cutile
