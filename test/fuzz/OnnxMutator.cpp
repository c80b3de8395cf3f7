// Changed bytes seldom get past protobuf, so this changes a model's nodes, attributes and tensors.
#include "Fuzzer.h"
#include "frontend/onnx/Tensor.h"
#include "frontend/onnx/onnx.pb.h"

#include <map>
#include <random>

namespace {

using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

constexpr std::array<int64_t, 10> kExtremes{
    INT64_MIN,        -INT64_MAX,       INT32_MIN,        1000,     1 << 20, int64_t{1} << 31,
    int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62, INT64_MAX};
constexpr std::array<float, 8> kFloats{0, -1, 0.5, 2, 1e-30F, 1e30F, INFINITY, NAN};

/// Of the models so far, by operator: a node with all the attributes that it was seen with.
std::map<std::string, NodeProto> knownNodes;

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  void change(onnx::ModelProto &model) {
    if (oneIn(30) && model.opset_import_size() > 0)
      any(*model.mutable_opset_import()).set_version(below(26));
    else if (oneIn(2) && model.functions_size() > 0)
      changeNodes(*any(*model.mutable_functions()).mutable_node(), *model.mutable_graph());
    else
      change(*model.mutable_graph());
  }

  bool oneIn(int count) { return below(count) == 0; }

private:
  int below(size_t count) { return static_cast<int>(random() % count); }
  template <typename Items>
  auto any(Items &items) -> decltype(*items.begin()) {
    return *std::next(items.begin(), below(items.size()));
  }
  int64_t integer() { return oneIn(3) ? any(kExtremes) : below(9) - 3; }

  /// Adds, removes or replaces one.
  void changeList(auto &items, auto item) {
    if (items.empty() || oneIn(5))
      items.Add(std::move(item));
    else if (oneIn(5))
      items.erase(items.begin() + below(items.size()));
    else
      any(items) = item;
  }

  void change(GraphProto &graph) {
    if (oneIn(4) && graph.input_size() > 0)
      changeInput(graph);
    else if (oneIn(3) && graph.initializer_size() > 0)
      change(any(*graph.mutable_initializer()));
    else
      changeNodes(*graph.mutable_node(), graph);
  }

  void changeInput(GraphProto &graph) {
    onnx::ValueInfoProto &input = any(*graph.mutable_input());
    onnx::TypeProto::Tensor &type = *input.mutable_type()->mutable_tensor_type();
    onnx::TensorShapeProto::Dimension size;
    if (oneIn(3))
      size.set_dim_param(oneIn(2) ? "n" : "m");
    else
      size.set_dim_value(integer());
    if (oneIn(6))
      type.set_elem_type(below(21));
    else if (oneIn(4))
      *graph.add_initializer() = constantFor(input);
    else
      changeList(*type.mutable_shape()->mutable_dim(), size);
  }

  TensorProto constantFor(const onnx::ValueInfoProto &input) {
    TensorProto tensor;
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    for (const auto &size : input.type().tensor_type().shape().dim())
      tensor.add_dims(size.dim_value());
    fill(tensor);
    return tensor;
  }

  void change(TensorProto &tensor) {
    if (oneIn(8))
      tensor.set_data_type(below(21));
    else if (oneIn(3))
      changeList(*tensor.mutable_dims(), int64_t{oneIn(8) ? integer() : below(5)});
    fill(tensor);
  }

  /// Gives it as many bytes as its shape needs, if those are few, and changes one element.
  void fill(TensorProto &tensor) {
    const auto type = tw::frontend::onnx::elementTypeOf(tensor.data_type());
    const int64_t count =
        *tw::elementCount(tw::Shape(tensor.dims().begin(), tensor.dims().end())).constant();
    if (!type || count < 0 || count > 256)
      return;
    const int width = tw::bytesOf(*type);
    std::string &bytes = *tensor.mutable_raw_data();
    bytes.resize(count * width);
    const int64_t bits =
        *type == tw::ElementType::F32 ? std::bit_cast<uint32_t>(any(kFloats)) : integer();
    if (count > 0)
      std::memcpy(&bytes[below(count) * width], &bits, width);
  }

  std::string nameIn(GraphProto &graph, Repeated<NodeProto> &nodes) {
    if (oneIn(2) && graph.input_size() > 0)
      return any(graph.input()).name();
    if (oneIn(2) && graph.initializer_size() > 0)
      return any(graph.initializer()).name();
    const NodeProto &node = any(nodes);
    return node.output_size() > 0 && !oneIn(3) ? any(node.output()) : "";
  }

  void changeNodes(Repeated<NodeProto> &nodes, GraphProto &graph) {
    if (nodes.empty())
      return;
    NodeProto &node = any(nodes);
    NodeProto &known = knownNodes.try_emplace(node.op_type(), node).first->second;
    for (const AttributeProto &attribute : node.attribute())
      if (std::ranges::count(known.attribute(), attribute.name(), &AttributeProto::name) == 0)
        *known.add_attribute() = attribute;

    if (oneIn(2) && node.attribute_size() > 0)
      change(any(*node.mutable_attribute()));
    else if (oneIn(3) && known.attribute_size() > 0)
      changeList(*node.mutable_attribute(), any(known.attribute()));
    else if (oneIn(3))
      changeList(*node.mutable_input(), nameIn(graph, nodes));
    else if (oneIn(4))
      changeList(*node.mutable_output(), std::to_string(random()));
    else if (oneIn(3))
      node.set_op_type(any(knownNodes).first);
    else
      append(nodes, graph);
  }

  /// A node that takes the results of others.
  void append(Repeated<NodeProto> &nodes, GraphProto &graph) {
    NodeProto node = any(knownNodes).second;
    for (std::string &input : *node.mutable_input())
      input = nameIn(graph, nodes);
    for (std::string &output : *node.mutable_output())
      output = std::to_string(random());
    nodes.Add(std::move(node));
  }

  void change(AttributeProto &attribute) {
    switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.set_i(integer());
    case AttributeProto::INTS:
      return changeList(*attribute.mutable_ints(), integer());
    case AttributeProto::FLOAT:
      return attribute.set_f(any(kFloats));
    case AttributeProto::FLOATS:
      return changeList(*attribute.mutable_floats(), any(kFloats));
    case AttributeProto::STRING:
      return change(*attribute.mutable_s());
    case AttributeProto::STRINGS:
      return changeList(*attribute.mutable_strings(), std::string(oneIn(2) ? "Relu" : "Elu"));
    case AttributeProto::TENSOR:
      return change(*attribute.mutable_t());
    case AttributeProto::SPARSE_TENSOR: {
      onnx::SparseTensorProto &sparse = *attribute.mutable_sparse_tensor();
      return change(oneIn(2) ? *sparse.mutable_values() : *sparse.mutable_indices());
    }
    case AttributeProto::GRAPH:
      return change(*attribute.mutable_g());
    default:
      return attribute.set_type(AttributeProto::INT);
    }
  }

  static void change(std::string &text) {
    const size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size, text.size()));
  }

  std::minstd_rand random;
};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  Mutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.oneIn(20) || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, maxSize);
  mutator.change(model);
  const std::string bytes = model.SerializeAsString();
  return bytes.size() > maxSize ? size : bytes.copy(reinterpret_cast<char *>(data), bytes.size());
}
