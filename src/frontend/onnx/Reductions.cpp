// The operators Reduce*. Each gives the type of its input.
#include "frontend/onnx/Folder.h"
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "graph/builder/Types.h"

namespace tw::frontend::onnx {
namespace {

using graph::ReduceOptions;
using Formula = std::function<Term(const Term &, const ReduceOptions &)>;

Result<ReduceOptions> optionsOf(const Node &node) {
  TW_TRY(std::optional<Integers> axes, node.integersOr(1, "axes"));
  if (!axes || axes->empty())
    axes = node.flag("noop_with_empty_axes") ? std::optional(Integers()) : std::nullopt;
  return ReduceOptions{.axes = axes, .keepDims = node.flag("keepdims", true), .allowEmpty = true};
}

Status apply(Node &node, const Formula &formula) {
  TW_TRY(const ReduceOptions options, optionsOf(node));
  return node.give(formula(term(node, 0), options).to(node.tensor(0).type()));
}

/// Joins the elements of a known vector one by one, as for the product of a shape.
Status fold(Node &node, std::string_view function, const Shape &elements, bool keepsDim) {
  const auto tensorOf = [&](const SizeExpr &size) {
    return Tensor::ofSizes(node.tensor(0).type(), keepsDim ? Shape{1} : Shape{}, {size});
  };
  Tensor total = tensorOf(elements.front());
  for (const SizeExpr &element : std::span(elements).subspan(1)) {
    TW_TRY(total, Folder(node.builder).elementwise(function, {total, tensorOf(element)}));
  }
  return node.give(total);
}

/// The builder's `reduction`, which joins elements with the elementwise `function`.
Operator plain(std::string_view name, std::string_view reduction, std::string_view function) {
  return {
      name, [=](Node &node) -> Status {
        TW_TRY(const ReduceOptions options, optionsOf(node));
        const Tensor x = node.tensor(0);
        const Integers axes = options.axes.value_or(Integers{0});
        if (x.rank() == 1 && Folder::canFold(x) && (axes == Integers{0} || axes == Integers{-1}))
          if (const std::optional<Shape> elements = x.sizes();
              elements && (!elements->empty() || reduction == "prod"))
            return fold(node, function, elements->empty() ? Shape{1} : *elements, options.keepDims);
        return node.give(term(node, 0).reduce(reduction, options).to(x.type()));
      }};
}

Operator composed(std::string_view name, const Formula &formula) {
  return {name, [=](Node &node) { return apply(node, formula); }};
}

Term widened(const Term &x) {
  return x.to(isFloat(x->type()) ? graph::wideType(x->type()) : ElementType::F64);
}

Term logSumExp(const Term &given, const ReduceOptions &options) {
  const Term x = widened(given);
  ReduceOptions rows = options;
  rows.keepDims = true;
  const Term greatest = x.reduce("max", rows);
  const Term shift = greatest.apply("isfinite").apply("where", greatest, 0);
  const Term rest = (x - shift).apply("exp").reduce("sum", options).apply("log");
  return rest ? rest + shift.reshape(rest->shape()) : rest;
}

} // namespace

Operators reductionOperators() {
  using Options = const ReduceOptions &;
  return {
      plain("ReduceSum", "sum", "add"),
      plain("ReduceProd", "prod", "multiply"),
      plain("ReduceMax", "max", "maximum"),
      plain("ReduceMin", "min", "minimum"),
      composed("ReduceMean", [](const Term &x, Options along) { return x.reduce("mean", along); }),
      composed("ReduceL1",
               [](const Term &x, Options along) { return x.apply("abs").reduce("sum", along); }),
      composed("ReduceSumSquare",
               [](const Term &x, Options along) { return x.apply("square").reduce("sum", along); }),
      composed("ReduceL2",
               [](const Term &x, Options along) {
                 return widened(x).apply("square").reduce("sum", along).apply("sqrt");
               }),
      composed("ReduceLogSum",
               [](const Term &x, Options along) {
                 return widened(x).reduce("sum", along).apply("log");
               }),
      composed("ReduceLogSumExp", logSumExp),
  };
}

} // namespace tw::frontend::onnx
