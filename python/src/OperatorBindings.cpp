// The graph builder's operators. Python gives every argument by position, already checked for type.
#include "Bindings.h"
#include "NumPy.h"
#include "graph/Builder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace tw::python {
namespace {

using namespace graph;
using std::optional;

/// Binds a method that returns a Result as one that raises.
template <typename T, typename... Args>
auto raising(Result<T> (Builder::*method)(Args...)) {
  return [method](Builder &builder, Args... args) {
    return unwrap((builder.*method)(std::forward<Args>(args)...));
  };
}

/// Binds an aggregate, which Python builds from its first members.
template <typename T, typename... Members>
void bindAggregate(nb::module_ &module, const char *name) {
  nb::class_<T>(module, name).def(nb::init<Members...>());
}

void bindOptions(nb::module_ &module) {
  using Steps = std::vector<int64_t>;
  using Padding = WindowOptions::Padding;
  nb::enum_<Padding>(module, "Padding")
      .value("GIVEN", Padding::Given)
      .value("SAME_UPPER", Padding::SameUpper)
      .value("SAME_LOWER", Padding::SameLower);
  bindAggregate<ReduceOptions, optional<Axes>, bool, optional<ElementType>>(module,
                                                                            "ReduceOptions");
  bindAggregate<ScanOptions, optional<int64_t>, optional<ElementType>, bool>(module, "ScanOptions");
  bindAggregate<NormOptions, Axes, Value, optional<Value>, optional<Value>>(module, "NormOptions");
  bindAggregate<AttentionOptions, optional<Value>, optional<Value>, optional<Value>>(
      module, "AttentionOptions");
  bindAggregate<WindowOptions, Steps, Steps, Padding, std::vector<Margins>, bool, bool>(
      module, "WindowOptions");
  bindAggregate<Slice, optional<SizeExpr>, optional<SizeExpr>, int64_t>(module, "Slice");
  bindAggregate<NewAxis>(module, "NewAxis");
  bindAggregate<Ellipsis>(module, "Ellipsis");
}

void bindMovement(nb::class_<Builder> &builder) {
  builder.def("full", raising(&Builder::full))
      .def("astype", raising(&Builder::astype))
      .def("arange", raising(&Builder::arange))
      .def("arange_of_floats", raising(&Builder::arangeOfFloats))
      .def("linspace", raising(&Builder::linspace))
      .def("eye", raising(&Builder::eye))
      .def("triangle", raising(&Builder::triangle))
      .def("meshgrid", raising(&Builder::meshgrid))
      .def("permute",
           [](Builder &self, Value x, const Axes &axes) { return unwrap(self.permute(x, axes)); })
      .def("move_axes", raising(&Builder::moveAxes))
      .def("matrix_transpose", raising(&Builder::matrixTranspose))
      .def("reshape", raising(&Builder::reshape))
      .def("expand_dims", raising(&Builder::expandDims))
      .def("squeeze", raising(&Builder::squeeze))
      .def("broadcast_to", raising(&Builder::broadcastTo))
      .def("broadcast_arrays", raising(&Builder::broadcastArrays))
      .def("index", raising(&Builder::index))
      .def("slice", raising(&Builder::slice))
      .def("slice_exactly", raising(&Builder::sliceExactly))
      .def("flip", raising(&Builder::flip))
      .def("take", raising(&Builder::take))
      .def("take_along_axis", raising(&Builder::takeAlongAxis))
      .def("put_along_axis", raising(&Builder::putAlongAxis))
      .def("concat", raising(&Builder::concat))
      .def("stack", raising(&Builder::stack))
      .def("split", raising(&Builder::split))
      .def("roll", raising(&Builder::roll))
      .def("tile", raising(&Builder::tile))
      .def("repeat", raising(&Builder::repeat))
      .def("pad", raising(&Builder::pad))
      .def("pad_with_elements", raising(&Builder::padWithElements));
}

void bindArithmetic(nb::class_<Builder> &builder) {
  builder
      .def("elementwise",
           [](Builder &self, std::string_view name, const Values &operands) {
             return unwrap(self.elementwise(name, operands));
           })
      .def("reduce", raising(&Builder::reduce))
      .def("variance", raising(&Builder::variance))
      .def("standard_deviation", raising(&Builder::standardDeviation))
      .def("vector_norm", raising(&Builder::vectorNorm))
      .def("count_nonzero", raising(&Builder::countNonzero))
      .def("position_of", raising(&Builder::positionOf))
      .def("cumulative", raising(&Builder::cumulative))
      .def("diff", raising(&Builder::diff))
      .def("search_sorted", raising(&Builder::searchSorted))
      .def("sorted_positions", raising(&Builder::sortedPositions))
      .def("sort", raising(&Builder::sort))
      .def("is_in", raising(&Builder::isIn))
      .def("matmul", raising(&Builder::matmul))
      .def("tensordot", raising(&Builder::tensordot))
      .def("vecdot", raising(&Builder::vecdot))
      .def("outer", raising(&Builder::outer))
      .def("cross", raising(&Builder::cross))
      .def("diagonal", raising(&Builder::diagonal))
      .def("einsum", raising(&Builder::einsum));
}

void bindLayers(nb::class_<Builder> &builder) {
  builder.def("activation", raising(&Builder::activation))
      .def("softmax", raising(&Builder::softmax))
      .def("layer_norm", raising(&Builder::layerNorm))
      .def("rms_norm", raising(&Builder::rmsNorm))
      .def("attention", raising(&Builder::attention))
      .def("convolution", raising(&Builder::convolution))
      .def("transposed_convolution", raising(&Builder::transposedConvolution))
      .def("max_pool", raising(&Builder::maxPool))
      .def("average_pool", raising(&Builder::averagePool));
}

} // namespace

void bindOperators(nb::module_ &module) {
  bindOptions(module);
  auto builder = nb::borrow<nb::class_<Builder>>(nb::type<Builder>());
  bindMovement(builder);
  bindArithmetic(builder);
  bindLayers(builder);
}

} // namespace tw::python
