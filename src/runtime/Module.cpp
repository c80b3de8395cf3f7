#include "runtime/Module.h"

#include "runtime/ModuleFormat_generated.h"
#include "runtime/ModuleStorage.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace tw::runtime {
namespace {

Status require(bool condition, std::string_view otherwise) {
  return condition ? Status() : damagedModule(otherwise);
}

// A FlatBuffer leaves out what is empty, and gives null for it.
std::string textOf(const flatbuffers::String *text) { return flatbuffers::GetString(text); }

std::string_view bytesOf(const flatbuffers::Vector<uint8_t> *bytes) {
  if (bytes == nullptr)
    return {};
  return {reinterpret_cast<const char *>(bytes->data()), bytes->size()};
}

template <typename Stored>
using List = flatbuffers::Vector<flatbuffers::Offset<Stored>>;

std::vector<std::string> textsOf(const List<flatbuffers::String> *list) {
  std::vector<std::string> texts(flatbuffers::VectorLength(list));
  for (size_t index = 0; index < texts.size(); ++index)
    texts[index] = textOf(list->Get(index));
  return texts;
}

/// A variant for cuda may launch cutile's code, where tuning found that faster.
bool isOfOneVendor(const Target &a, const Target &b) {
  return a.backend == b.backend || (a.nvidia != nullptr && b.nvidia != nullptr);
}

/// Reads one function, and checks every index and symbol in it, so that calls need not.
class FunctionReader {
public:
  FunctionReader(std::span<const std::shared_ptr<const Binary>> binaries, std::string_view data)
      : binaries(binaries), data(data) {}

  Result<Function> read(const format::Function *stored) {
    TW_CHECK(readSignature(stored->signature()));
    TW_CHECK(readAll(stored->lines(), lines));
    std::vector<Variant> variants;
    TW_CHECK(readAll(stored->variants(), variants));
    TW_CHECK(require(!variants.empty(), "a function has no code for any target"));
    return Function{.signature = signature, .variants = std::move(variants)};
  }

private:
  Result<SizeExpr> read(const flatbuffers::String *text) {
    if (text == nullptr)
      return SizeExpr();
    auto size = SizeExpr::parse(text->string_view());
    if (!size)
      return damagedModule(size.error().message);
    for (const int symbol : size->symbols())
      TW_CHECK(require(symbol < std::ssize(signature.symbols), "a size has an unknown symbol"));
    return size;
  }

  Result<Guard> read(const format::Guard *stored) {
    TW_CHECK(require(stored->relation() <= format::Relation::MAX, "a guard has an unknown kind"));
    Guard guard{.kind = static_cast<Guard::Kind>(stored->relation())};
    TW_TRY(guard.left, read(stored->left()));
    TW_TRY(guard.right, read(stored->right()));
    return guard;
  }

  Result<Parameter> read(const format::Parameter *stored) {
    TW_CHECK(require(stored->type() < kElementInfo.size(), "an element type is unknown"));
    Parameter parameter{.name = textOf(stored->name()),
                        .type = static_cast<ElementType>(stored->type()),
                        .alignment = stored->alignment(),
                        .isScalar = stored->is_scalar(),
                        .isUpdatedInPlace = stored->is_updated_in_place()};
    TW_CHECK(readAll(stored->shape(), parameter.shape));
    TW_CHECK(readAll(stored->strides(), parameter.strides));
    if (stored->tied_argument() >= 0)
      parameter.tiedArgument = stored->tied_argument();
    if (stored->symbol() >= 0)
      parameter.symbol = stored->symbol();
    TW_CHECK(require(!parameter.symbol ||
                         (parameter.isScalar && *parameter.symbol < std::ssize(signature.symbols)),
                     "a parameter gives its value to an unknown symbol"));
    TW_CHECK(require(!parameter.isUpdatedInPlace || parameter.tiedArgument,
                     "a result updates no argument"));
    TW_CHECK(require(parameter.shape.size() == parameter.strides.size(),
                     "a parameter does not have one stride for each dimension"));
    TW_CHECK(require(std::has_single_bit(static_cast<unsigned>(parameter.alignment)) &&
                         parameter.alignment > 0 && parameter.alignment <= kBufferAlignment,
                     "an alignment is out of range"));
    TW_CHECK(require(!parameter.isScalar ||
                         (parameter.shape.empty() && parameter.type == ElementType::F64),
                     "a scalar is not a single f64"));
    return parameter;
  }

  Result<Operand> read(const format::Operand *stored) {
    TW_CHECK(require(stored->kind() <= format::OperandKind::MAX, "an operand has an unknown kind"));
    Operand operand{.kind = static_cast<Operand::Kind>(stored->kind()), .index = stored->index()};
    TW_TRY(operand.size, read(stored->size()));
    TW_CHECK(require(isInRange(operand), "an operand is out of range"));
    return operand;
  }

  Result<TensorMap::Dimension> read(const format::TensorDimension *stored) {
    TensorMap::Dimension dimension{.box = stored->box()};
    TW_TRY(dimension.size, read(stored->size()));
    TW_TRY(dimension.stride, read(stored->stride()));
    return dimension;
  }

  Result<TensorMap> read(const format::TensorMap *stored) {
    TensorMap map{.operand = stored->operand(), .swizzle = stored->swizzle()};
    TW_TRY(map.offset, read(stored->offset()));
    TW_CHECK(readAll(stored->dimensions(), map.dimensions));
    TW_CHECK(require(!map.dimensions.empty() && map.dimensions.size() <= TensorMap::kMostDimensions,
                     "a tensor map has no dimensions, or too many"));
    return map;
  }

  Result<Geometry> read(const format::Geometry *stored) {
    Geometry geometry;
    TW_CHECK(require(flatbuffers::VectorLength(stored->grid()) == geometry.grid.size() &&
                         flatbuffers::VectorLength(stored->block()) == geometry.block.size(),
                     "a launch does not have three dimensions"));
    for (size_t dim = 0; dim < geometry.grid.size(); ++dim) {
      TW_TRY(geometry.grid[dim], read(stored->grid()->Get(dim)));
      TW_TRY(geometry.block[dim], read(stored->block()->Get(dim)));
    }
    TW_TRY(geometry.sharedBytes, read(stored->shared_bytes()));
    return geometry;
  }

  Result<Launch> read(const format::Launch *stored) {
    Launch launch{.symbol = textOf(stored->symbol()),
                  .scratchBytes = stored->scratch_bytes(),
                  .threads = stored->threads(),
                  .ordinal = launchCount++,
                  .residentCluster = stored->resident_cluster()};
    TW_CHECK(readAll(stored->operands(), launch.operands));
    TW_TRY(launch.programs, read(stored->programs()));
    TW_CHECK(require(launch.scratchBytes >= 0 && launch.threads >= 0 && launch.residentCluster >= 0,
                     "a launch is out of range"));
    TW_CHECK(readAll(stored->tensor_maps(), launch.tensorMaps));
    for (const TensorMap &map : launch.tensorMaps)
      TW_CHECK(require(map.operand >= 0 && map.operand < std::ssize(launch.operands),
                       "a tensor map has no buffer"));
    if (stored->geometry() != nullptr) {
      TW_TRY(launch.geometry, read(stored->geometry()));
    }
    TW_CHECK(require(stored->binary() < 0 ? hasOwnCode : stored->binary() < std::ssize(binaries),
                     "a launch has no code"));
    if (stored->binary() >= 0)
      launch.binary = binaries[stored->binary()];
    TW_CHECK(require(!launch.binary || isOfOneVendor(launch.binary->target, target),
                     "a launch has another vendor's code"));
    return launch;
  }

  Result<Alternative> read(const format::Alternative *stored) {
    Alternative alternative{.schedule = textOf(stored->schedule())};
    TW_CHECK(readAll(stored->guards(), alternative.guards));
    TW_CHECK(readAll(stored->launches(), alternative.launches));
    return alternative;
  }

  Result<Axis> read(const format::Axis *stored) {
    TW_TRY(SizeExpr size, read(stored->size()));
    return Axis{textOf(stored->name()), std::move(size)};
  }

  Result<SourceLocation> read(const format::SourceLine *stored) {
    return SourceLocation{textOf(stored->file()), stored->line()};
  }

  Result<Work> read(const format::Work *stored) {
    TW_CHECK(require(stored->arithmetic() <= format::Arithmetic::MAX,
                     "a kernel has an unknown kind of arithmetic"));
    Work work{.arithmetic = static_cast<Arithmetic>(stored->arithmetic())};
    TW_TRY(work.flops, read(stored->flops()));
    TW_TRY(work.bytes, read(stored->bytes()));
    return work;
  }

  Result<Step> read(const format::Step *stored) {
    Step step{.name = textOf(stored->name())};
    TW_CHECK(readAll(stored->axes(), step.axes));
    TW_CHECK(readAll(stored->alternatives(), step.alternatives));
    TW_CHECK(require(!step.alternatives.empty(), "a kernel has no code"));
    if (stored->work() != nullptr) {
      TW_TRY(step.work, read(stored->work()));
    }
    for (size_t index = 0; index < flatbuffers::VectorLength(stored->lines()); ++index) {
      const size_t line = stored->lines()->Get(index);
      TW_CHECK(require(line < lines.size(), "a kernel has an unknown source line"));
      step.lines.push_back(lines[line]);
    }
    return step;
  }

  Result<Variant> read(const format::Variant *stored) {
    Variant variant{.code = bytesOf(stored->code()),
                    .portableCode = bytesOf(stored->portable_code()),
                    .constants = bytesOf(stored->constants()),
                    .faults = textsOf(stored->faults()),
                    .tileBytecode = bytesOf(stored->tile_bytecode())};
    TW_CHECK(require(stored->constants_at() <= data.size() &&
                         stored->constants_bytes() <= data.size() - stored->constants_at(),
                     "its constants are out of range"));
    if (variant.constants.empty())
      variant.constants = data.substr(stored->constants_at(), stored->constants_bytes());
    faultCount = std::ssize(variant.faults);
    constantBytes = std::ssize(variant.constants);
    launchCount = 0;
    TW_TRY(variant.target, Target::parse(textOf(stored->target())));
    TW_CHECK(require(variant.target.hasChip(), "a target has no chip"));
    target = variant.target;
    hasOwnCode = !variant.code.empty() || !variant.portableCode.empty();
    TW_TRY(variant.workspaceBytes, read(stored->workspace_bytes()));
    TW_CHECK(readAll(stored->steps(), variant.steps));
    return variant;
  }

  template <typename Stored, typename Item>
  Status readAll(const List<Stored> *list, std::vector<Item> &items) {
    for (size_t index = 0; index < flatbuffers::VectorLength(list); ++index) {
      TW_TRY(items.emplace_back(), read(list->Get(index)));
    }
    return {};
  }

  Status readSignature(const format::Signature *stored) {
    TW_CHECK(require(stored != nullptr, "a function has no signature"));
    signature.name = textOf(stored->name());
    signature.printsAsToy = stored->prints_as_toy();
    signature.symbols = textsOf(stored->symbols());
    TW_CHECK(readAll(stored->arguments(), signature.arguments));
    TW_CHECK(readAll(stored->results(), signature.results));
    TW_CHECK(readAll(stored->constraints(), signature.constraints));
    for (const Parameter &result : signature.results)
      TW_CHECK(require(!result.isScalar &&
                           result.tiedArgument.value_or(-1) < std::ssize(signature.arguments),
                       "a result is a scalar, or is tied to no argument"));
    return {};
  }

  bool isInRange(const Operand &operand) const {
    const int64_t offset = operand.size.constant().value_or(0);
    switch (operand.kind) {
    case Operand::Kind::Argument:
      return operand.index >= 0 && operand.index < std::ssize(signature.arguments);
    case Operand::Kind::Result:
      return operand.index >= 0 && operand.index < std::ssize(signature.results);
    case Operand::Kind::Constant:
      return offset >= 0 && offset <= constantBytes;
    case Operand::Kind::Workspace:
      return offset >= 0;
    case Operand::Kind::Fault:
      return operand.index >= 0 && operand.index < faultCount;
    case Operand::Kind::Size:
      break;
    }
    return true;
  }

  std::span<const std::shared_ptr<const Binary>> binaries;
  std::string_view data;
  Signature signature;
  std::vector<SourceLocation> lines;
  // Of the variant that is being read.
  Target target;
  bool hasOwnCode = false;
  int64_t constantBytes = 0;
  int64_t faultCount = 0;
  int launchCount = 0;
};

Result<Binary> readBinary(const format::Binary *stored) {
  TW_TRY(const Target target, Target::parse(textOf(stored->target())));
  TW_CHECK(require(target.hasChip(), "a target has no chip"));
  return Binary{textOf(stored->name()),           target,
                bytesOf(stored->code()),          bytesOf(stored->portable_code()),
                bytesOf(stored->tile_bytecode()), textsOf(stored->build_options())};
}

} // namespace

Result<Module> Module::fromBytes(std::string_view bytes) {
  return ModuleStorage::copyOf(bytes).and_then(fromStorage);
}

Result<Module> Module::fromFile(const std::filesystem::path &path) {
  auto module = ModuleStorage::ofFile(path).and_then(fromStorage);
  if (!module)
    return Failure(module.error()).at({.file = path.string()});
  return module;
}

Result<Module> Module::fromStorage(std::shared_ptr<const ModuleStorage> storage) {
  Module module;
  module.contents = std::move(storage);
  const format::Module &root = module.storage().tables();
  for (size_t index = 0; index < flatbuffers::VectorLength(root.binaries()); ++index) {
    TW_TRY(Binary binary, readBinary(root.binaries()->Get(index)));
    module.allBinaries.push_back(std::make_shared<const Binary>(std::move(binary)));
  }
  for (size_t index = 0; index < flatbuffers::VectorLength(root.functions()); ++index) {
    FunctionReader reader(module.allBinaries, module.storage().data().bytes);
    TW_TRY(module.allFunctions.emplace_back(), reader.read(root.functions()->Get(index)));
    module.allFunctions.back().storage = module.contents;
  }
  TW_CHECK(
      require(!module.allFunctions.empty() || !module.allBinaries.empty(), "it has no functions"));
  return module;
}

std::string Module::bytes() const {
  return std::string(contents->head()).append(contents->data().bytes);
}

Status Module::save(const std::filesystem::path &path) const { return contents->save(path); }

Result<const Function *> Module::function(std::string_view name) const {
  if (allFunctions.empty())
    return fail(ErrorKind::Input, "the module holds kernels, but no function that launches them")
        .note("add a func.func with a gpu.launch_func to its source");
  if (name.empty() && allFunctions.size() == 1)
    return &allFunctions.front();
  const std::string_view wanted = name.empty() ? "main" : name;
  std::vector<std::string_view> names;
  for (const Function &function : allFunctions) {
    if (function.signature.name == wanted)
      return &function;
    names.push_back(function.signature.name);
  }
  return fail(ErrorKind::Input, "the module has no function named '{}'", wanted)
      .note("choose one of: {}", fmt::join(names, ", "));
}

} // namespace tw::runtime
