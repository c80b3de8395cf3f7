#include "frontend/onnx/Model.h"

#include "frontend/MlirText.h"
#include "frontend/onnx/Additions.pb.h"
#include "frontend/onnx/ExternalData.h"
#include "support/Descriptor.h"

#include "llvm/Support/JSON.h"

#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <sys/stat.h>

namespace io = google::protobuf::io;
namespace proto = ::onnx;

namespace tw::frontend::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;
constexpr int64_t kMostElements = int64_t{1} << 56;
/// Of a model's sparse tensors together, which become dense.
constexpr int64_t kMostSparseElements = int64_t{1} << 28;

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

Bytes owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

/// A field holds narrower elements in the low bytes of its numbers.
template <typename Field>
std::string packed(const Field &numbers, ElementType type) {
  std::string bytes;
  bytes.reserve(static_cast<size_t>(numbers.size()) * bytesOf(type));
  for (const auto &number : numbers)
    bytes.append(reinterpret_cast<const char *>(&number), bytesOf(type));
  return bytes;
}

/// Takes raw data out of the message, without a copy.
std::string takeData(proto::TensorProto &tensor, ElementType type) {
  if (tensor.has_raw_data())
    return std::move(*tensor.mutable_raw_data());
  switch (type) {
  case ElementType::F32:
    return packed(tensor.float_data(), type);
  case ElementType::F64:
    return packed(tensor.double_data(), type);
  case ElementType::I64:
    return packed(tensor.int64_data(), type);
  case ElementType::U32:
  case ElementType::U64:
    return packed(tensor.uint64_data(), type);
  default:
    return packed(tensor.int32_data(), type);
  }
}

Result<Shape> shapeOf(const google::protobuf::RepeatedField<int64_t> &dims, int64_t mostElements) {
  Shape shape(dims.begin(), dims.end());
  SizeExpr count = 1;
  for (const int64_t size : dims)
    count = count * (size < 0 ? INT64_MAX : std::max<int64_t>(size, 1));
  if (*count.constant() > mostElements || shape.size() > kHighestRank)
    return fail(ErrorKind::Input, "it cannot have the shape {}", formatShape(shape));
  return shape;
}

int64_t countOf(const Shape &shape) { return *elementCount(shape).constant(); }

std::string domainOf(const std::string &written) { return written == "ai.onnx" ? "" : written; }

class Reader {
public:
  explicit Reader(const std::optional<std::filesystem::path> &path) : path(path) {}

  Result<Model> read(proto::ModelProto &message) && {
    importOpsets(message.opset_import());
    if (message.ir_version() < 3) // which had no imports yet
      opsets.try_emplace("", 1);
    model.graph = graph(*message.mutable_graph());
    for (proto::FunctionProto &each : *message.mutable_functions())
      addFunction(each);
    TW_CHECK(fault);
    return std::move(model);
  }

private:
  void report(Failure failure) {
    if (fault)
      fault = std::move(failure);
  }

  std::string name(const std::string &text) {
    if (const Status checked = checkName(text); !checked)
      report(Failure(checked.error()));
    return text;
  }

  static std::string text(const std::string &bytes) {
    return llvm::json::isUTF8(bytes) ? bytes : llvm::json::fixUTF8(bytes);
  }

  std::string typeName(const std::string &domain, const std::string &type,
                       const std::string &overload) {
    return name((domainOf(domain).empty() ? type : domain + "." + type) +
                (overload.empty() ? "" : ":" + overload));
  }

  void importOpsets(const Repeated<proto::OperatorSetIdProto> &imports) {
    for (const proto::OperatorSetIdProto &import : imports)
      opsets[domainOf(import.domain())] = import.version();
    if (opsets.contains("") && opsets[""] > kNewestOpset)
      report(fail(ErrorKind::Unsupported,
                  "the model uses operator set {}, and the newest known is {}", opsets[""],
                  kNewestOpset)
                 .note("export it for an older operator set"));
  }

  Result<Bytes> data(proto::TensorProto &message, ElementType type, const Shape &shape) {
    const uint64_t size = countOf(shape) * bytesOf(type);
    if (message.data_location() != proto::TensorProto::EXTERNAL) {
      Bytes bytes = owning(takeData(message, type));
      if (bytes.view.size() != size)
        return fail(ErrorKind::Input, "its shape {} needs {} bytes, but it has {}",
                    formatShape(shape), size, bytes.view.size());
      return bytes;
    }
    if (!path)
      return fail(ErrorKind::Input, "it lies in another file, and the model has no folder")
          .note("give the path of the model");
    std::map<std::string, std::string> entries;
    for (const proto::StringStringEntryProto &entry : message.external_data())
      entries[entry.key()] = text(entry.value());
    return readExternalData(*path, std::move(entries), size);
  }

  Result<Tensor> tensor(proto::TensorProto &message) {
    TW_TRY(const ElementType type, elementTypeOf(message.data_type()));
    TW_TRY(const Shape shape, shapeOf(message.dims(), kMostElements));
    TW_TRY(Bytes bytes, data(message, type, shape));
    return Tensor::ofBytes(type, shape, std::move(bytes));
  }

  /// It becomes dense. Each value has one position, or an index for each dimension.
  Result<Tensor> tensor(proto::SparseTensorProto &message) {
    TW_TRY(const ElementType type, elementTypeOf(message.values().data_type()));
    TW_TRY(const Shape shape, shapeOf(message.dims(), kMostElements));
    if (countOf(shape) > kMostSparseElements - sparseElements)
      return fail(ErrorKind::Unsupported, "a model's sparse tensors may have {} elements in all",
                  kMostSparseElements);
    sparseElements += countOf(shape);
    TW_TRY(const Shape given, shapeOf(message.values().dims(), kMostSparseElements));
    TW_TRY(const Bytes values, data(*message.mutable_values(), type, given));
    TW_TRY(const Tensor indices, tensor(*message.mutable_indices()));
    const Shape axes = indices.rank() == 2 ? shape : Shape{countOf(shape)};
    const std::optional<Shape> all = indices.sizes();
    if (!all || std::ssize(*all) != countOf(given) * std::ssize(axes))
      return fail(ErrorKind::Input, "its indices do not match its values");
    const size_t width = bytesOf(type);
    // Its zeros take no memory until they are written.
    const std::shared_ptr<char> dense(static_cast<char *>(std::calloc(countOf(shape) + 1, width)),
                                      std::free);
    if (!dense)
      return fail(ErrorKind::Input, "there is not enough memory for its shape {}",
                  formatShape(shape));
    auto index = all->begin();
    for (size_t offset = 0; offset < values.view.size(); offset += width) {
      int64_t position = 0;
      for (const SizeExpr &size : axes) {
        if (*index < 0 || *index >= size)
          return fail(ErrorKind::Input, "its index {} is out of range", index->str());
        position = position * *size.constant() + *index++->constant();
      }
      values.view.copy(dense.get() + position * width, width, offset);
    }
    return Tensor::ofBytes(type, shape, {{dense.get(), countOf(shape) * width}, dense});
  }

  static Attribute holding(Result<Tensor> tensor) {
    return tensor ? Attribute{std::move(*tensor)} : Attribute{std::move(tensor.error())};
  }

  Attribute attribute(proto::AttributeProto &message) {
    if (!message.ref_attr_name().empty())
      return {.reference = message.ref_attr_name()};
    switch (message.type()) {
    case proto::AttributeProto::INT:
      return {message.i()};
    case proto::AttributeProto::FLOAT:
      return {static_cast<double>(message.f())};
    case proto::AttributeProto::STRING:
      return {text(message.s())};
    case proto::AttributeProto::INTS:
      return {Integers(message.ints().begin(), message.ints().end())};
    case proto::AttributeProto::FLOATS:
      return {Numbers(message.floats().begin(), message.floats().end())};
    case proto::AttributeProto::STRINGS: {
      std::vector<std::string> texts;
      std::ranges::transform(message.strings(), std::back_inserter(texts), text);
      return {std::move(texts)};
    }
    case proto::AttributeProto::TENSOR:
      return holding(tensor(*message.mutable_t()));
    case proto::AttributeProto::SPARSE_TENSOR:
      return holding(tensor(*message.mutable_sparse_tensor()));
    case proto::AttributeProto::GRAPH: {
      auto subgraph = std::make_unique<Graph>(graph(*message.mutable_g()));
      return {model.subgraphs.emplace_back(std::move(subgraph)).get()};
    }
    default:
      return {Error{ErrorKind::Unsupported, "its kind is not supported"}};
    }
  }

  Attributes attributes(Repeated<proto::AttributeProto> &messages) {
    Attributes all;
    for (proto::AttributeProto &message : messages)
      all.emplace(name(message.name()), attribute(message));
    return all;
  }

  std::vector<NodeDefinition> nodes(Repeated<proto::NodeProto> &messages) {
    std::vector<NodeDefinition> all;
    for (proto::NodeProto &message : messages) {
      tilewright::NodeAdditions more;
      more.ParseFromString(message.unknown_fields());
      NodeDefinition &node = all.emplace_back();
      node.type = typeName(message.domain(), message.op_type(), more.overload());
      for (const std::string &input : message.input())
        node.inputs.push_back(name(input));
      for (const std::string &output : message.output())
        node.outputs.push_back(name(output));
      node.name = message.name().empty() && !node.outputs.empty() ? node.outputs.front()
                                                                  : name(message.name());
      const std::string domain = domainOf(message.domain());
      if (domain.empty() && !opsets.contains(domain))
        report(fail(ErrorKind::Input, "the model does not say which operator set it uses"));
      node.opset = opsets.contains(domain) ? opsets[domain] : 1;
      node.attributes = attributes(*message.mutable_attribute());
    }
    return all;
  }

  Declaration declaration(const proto::ValueInfoProto &message) {
    if (!message.type().has_tensor_type())
      return {name(message.name()), fail(ErrorKind::Unsupported, "it is not a tensor")};
    const proto::TypeProto::Tensor &type = message.type().tensor_type();
    Declaration declared{name(message.name()), elementTypeOf(type.elem_type())};
    if (type.has_shape())
      declared.shape.emplace();
    for (const proto::TensorShapeProto::Dimension &dim : type.shape().dim()) {
      if (dim.has_dim_value() && dim.dim_value() >= 0)
        declared.shape->emplace_back(dim.dim_value());
      else
        declared.shape->emplace_back(name(dim.dim_param()));
    }
    return declared;
  }

  Graph graph(proto::GraphProto &message) {
    Graph result{.nodes = nodes(*message.mutable_node())};
    for (proto::TensorProto &each : *message.mutable_initializer())
      result.initializers.emplace(name(each.name()), tensor(each));
    for (proto::SparseTensorProto &each : *message.mutable_sparse_initializer())
      result.initializers.emplace(name(each.values().name()), tensor(each));
    for (const proto::ValueInfoProto &input : message.input())
      if (!result.initializers.contains(input.name()))
        result.inputs.push_back(declaration(input));
    for (const proto::ValueInfoProto &output : message.output())
      result.outputs.push_back(declaration(output));
    return result;
  }

  void addFunction(proto::FunctionProto &message) {
    const std::map<std::string, int64_t> ofModel = opsets;
    importOpsets(message.opset_import());
    tilewright::FunctionAdditions more;
    if (!more.ParseFromString(message.unknown_fields()))
      report(fail(ErrorKind::Input, "the function '{}' is damaged", text(message.name())));
    Function function{{.nodes = nodes(*message.mutable_node())},
                      attributes(*more.mutable_attribute_proto())};
    for (const std::string &input : message.input())
      function.body.inputs.push_back({name(input)});
    for (const std::string &output : message.output())
      function.body.outputs.push_back({name(output)});
    model.functions.emplace(typeName(message.domain(), message.name(), more.overload()),
                            std::move(function));
    opsets = ofModel;
  }

  const std::optional<std::filesystem::path> &path;
  std::map<std::string, int64_t> opsets; // by domain
  int64_t sparseElements = 0;
  Model model;
  Status fault; // the first
};

Result<Model> parse(io::ZeroCopyInputStream &stream, uint64_t size,
                    const std::optional<std::filesystem::path> &path) {
  const void *first = nullptr;
  if (int count = 0; stream.Next(&first, &count)) {
    if (std::string_view(static_cast<const char *>(first), count)
            .starts_with("version https://git-lfs"))
      return fail(ErrorKind::Input, "this is a Git LFS pointer, not the model")
          .note("get the model with `git lfs pull`");
    stream.BackUp(count);
  }
  if (size > INT32_MAX)
    return fail(ErrorKind::Input, "an ONNX file cannot be larger than 2 GiB")
        .note("save the model with external weights");
  proto::ModelProto message;
  if (!message.ParseFromZeroCopyStream(&stream) || !message.has_graph())
    return fail(ErrorKind::Input, "this is not an ONNX model, or it is cut short or damaged");
  return Reader(path).read(message);
}

} // namespace

Result<Model> readModel(std::string_view bytes) {
  io::ArrayInputStream stream(bytes.data(),
                              static_cast<int>(std::min<size_t>(bytes.size(), INT32_MAX)));
  return parse(stream, bytes.size(), std::nullopt);
}

/// It is streamed, or its weights would be in memory twice.
Result<Model> readModelFile(const std::filesystem::path &path) {
  constexpr int kBlockBytes = 256 << 10;
  const auto cannotRead = [](int cause) {
    return fail(ErrorKind::Input, "cannot read the file: {}",
                std::generic_category().message(cause));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0)
    return cannotRead(errno);
  io::FileInputStream stream(file, kBlockBytes);
  Result<Model> model = parse(stream, status.st_size, path);
  if (stream.GetErrno() != 0)
    return cannotRead(stream.GetErrno());
  return model;
}

} // namespace tw::frontend::onnx
