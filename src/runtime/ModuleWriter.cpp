#include "runtime/ModuleWriter.h"

#include "runtime/Checksum.h"

namespace tw::runtime {
namespace {

std::vector<std::string> toFormat(const Shape &shape) {
  std::vector<std::string> sizes;
  for (const SizeExpr &size : shape)
    sizes.push_back(size.str());
  return sizes;
}

std::unique_ptr<format::ParameterT> toFormat(const Parameter &parameter) {
  auto stored = std::make_unique<format::ParameterT>();
  stored->name = parameter.name;
  stored->type = static_cast<uint8_t>(parameter.type);
  stored->shape = toFormat(parameter.shape);
  stored->strides = toFormat(parameter.strides);
  stored->alignment = parameter.alignment;
  stored->is_scalar = parameter.isScalar;
  stored->tied_argument = parameter.tiedArgument.value_or(-1);
  stored->symbol = parameter.symbol.value_or(-1);
  stored->is_updated_in_place = parameter.isUpdatedInPlace;
  return stored;
}

size_t payloadBytes(const format::ModuleT &module) {
  size_t bytes = 0;
  for (const auto &function : module.functions)
    for (const auto &variant : function->variants)
      bytes += variant->code.size() + variant->portable_code.size() + variant->constants.size() +
               variant->tile_bytecode.size();
  for (const auto &binary : module.binaries)
    bytes += binary->code.size() + binary->portable_code.size() + binary->tile_bytecode.size();
  return bytes;
}

} // namespace

std::unique_ptr<format::GuardT> toFormat(const Guard &guard) {
  auto stored = std::make_unique<format::GuardT>();
  stored->relation = static_cast<format::Relation>(guard.kind);
  stored->left = guard.left.str();
  stored->right = guard.right.str();
  return stored;
}

std::unique_ptr<format::TensorMapT> toFormat(const TensorMap &map) {
  auto stored = std::make_unique<format::TensorMapT>();
  stored->operand = map.operand;
  stored->offset = map.offset.str();
  stored->swizzle = map.swizzle;
  for (const TensorMap::Dimension &dimension : map.dimensions) {
    auto &added = *stored->dimensions.emplace_back(std::make_unique<format::TensorDimensionT>());
    added.size = dimension.size.str();
    added.stride = dimension.stride.str();
    added.box = dimension.box;
  }
  return stored;
}

std::unique_ptr<format::SignatureT> toFormat(const Signature &signature) {
  auto stored = std::make_unique<format::SignatureT>();
  stored->name = signature.name;
  stored->symbols = signature.symbols;
  for (const Parameter &argument : signature.arguments)
    stored->arguments.push_back(toFormat(argument));
  for (const Parameter &result : signature.results)
    stored->results.push_back(toFormat(result));
  for (const Guard &constraint : signature.constraints)
    stored->constraints.push_back(toFormat(constraint));
  stored->prints_as_toy = signature.printsAsToy;
  return stored;
}

Result<std::string> writeModule(format::ModuleT module) {
  constexpr size_t kRoomForPlans = size_t{64} << 20;
  const size_t payload = payloadBytes(module);
  if (payload > FLATBUFFERS_MAX_BUFFER_SIZE - kRoomForPlans)
    return fail(ErrorKind::Unsupported,
                "the code and globals take {} MiB, and a module holds less than 2 GiB of them",
                payload >> 20)
        .note("pass the largest globals as arguments, or compile for fewer targets");

  module.version = kModuleVersion;
  flatbuffers::FlatBufferBuilder builder(payload + (size_t{16} << 10));
  format::FinishModuleBuffer(builder, format::Module::Pack(builder, &module));
  std::string tables(reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize());
  if (module.data_bytes > 0)
    tables.resize(roundUp(std::ssize(tables) + kChecksumBytes, kBufferAlignment) - kChecksumBytes);
  return withChecksum(tables);
}

Result<Module> moduleOf(format::ModuleT tables, ModuleData data) {
  tables.data_bytes = data.bytes.size();
  tables.data_hash = data.hash;
  TW_TRY(std::string head, writeModule(std::move(tables)));
  return Module::fromStorage(
      std::make_shared<const ModuleStorage>(std::move(head), std::move(data)));
}

} // namespace tw::runtime
