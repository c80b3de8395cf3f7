#include "backend/cutile/Ops.h"
#include "graph/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"

#include <fmt/ranges.h>

#include <map>

namespace tw::cutile {
namespace {

using llvm::ArrayRef;

template <typename Range, typename Show>
std::string joined(const Range &items, Show show, std::string_view separator = ", ") {
  return fmt::format("{}", fmt::join(llvm::map_to_vector<4>(items, show), separator));
}

std::string extentText(int64_t extent) { return extent == kDynamic ? "?" : std::to_string(extent); }

std::string dimensionsOf(const Extents &extents) {
  return joined(extents, [](int64_t extent) { return extentText(extent) + "x"; }, "");
}

std::string textOf(const ValueType &type) {
  if (type.kind == ValueType::Kind::Token)
    return "token";
  const std::string element = printed(type.element);
  if (type.kind == ValueType::Kind::Tile)
    return fmt::format("tile<{}{}>", dimensionsOf(type.shape),
                       type.holdsPointers ? "ptr<" + element + ">" : element);
  std::string tensor = fmt::format("tensor_view<{}{}, strides=[{}]>", dimensionsOf(type.sizes),
                                   element, joined(type.strides, extentText, ","));
  if (type.kind == ValueType::Kind::TensorView)
    return tensor;
  return fmt::format("partition_view<tile=({}), {}{}>", fmt::join(type.shape, "x"),
                     type.padding ? fmt::format("padding_value = {}, ", type.padding->word) : "",
                     tensor);
}

struct AttributeText {
  std::string operator()(const Option &option) const { return std::string(option.word); }
  std::string operator()(const Splat &splat) const {
    const std::string typed = printed(splat.value);
    return fmt::format("<{}: {}>", printed(splat.value.getType()),
                       typed.substr(0, typed.find(' ')));
  }
  std::string operator()(const Dimension &dimension) const {
    return fmt::format("dim={}", dimension.number);
  }
  std::string operator()(const Permutation &permutation) const {
    return fmt::format("{}", permutation.dims);
  }
  std::string operator()(const Identity &identity) const {
    return fmt::format("identities={}",
                       printed(mlir::ArrayAttr::get(identity.value.getContext(), identity.value)));
  }
  std::string operator()(const DivisibleBy &fact) const {
    return fmt::format("div_by<{}>", fact.divisor);
  }
  std::string operator()(const Bounded &fact) const {
    return fmt::format("bounded<{}, {}>", fact.least, fact.most);
  }
};

bool is(const Op &op, const OpKind &kind) { return op.kind.code == kind.code; }

/// A region's last op goes without saying if it passes nothing on.
bool isImplied(const Op &op) {
  return (is(op, op::kYield) || is(op, op::kContinue)) && op.operands.front().empty();
}

class Printer {
public:
  Printer(const Entry &entry, std::string &text) : entry(entry), text(text) {}

  void run(std::string_view chip) {
    const std::string hints = joined(entry.hints, [](const Hint &hint) {
      return fmt::format("{} = {}", hint.name, hint.value);
    });
    line(fmt::format("entry @{}({}) optimization_hints=<{} = {{{}}}> {{", entry.name,
                     declared(entry.body.arguments), chip, hints));
    print(entry.body);
    line("}");
  }

private:
  /// Fields that are empty leave runs of spaces.
  void line(std::string_view words) {
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::SplitString(words, parts);
    text += std::string(2 * depth, ' ') + llvm::join(parts, " ") + "\n";
  }

  /// Values are numbered as they first appear.
  std::string nameOf(Id value) {
    return fmt::format("%{}", numbers.emplace(value, numbers.size()).first->second);
  }
  std::string namesOf(ArrayRef<Id> values) {
    return joined(values, [&](Id value) { return nameOf(value); });
  }
  std::string typesOf(ArrayRef<Id> values) const {
    return joined(values, [&](Id value) { return textOf(entry.types[value]); });
  }
  std::string declared(ArrayRef<Id> values) {
    return joined(values, [&](Id value) { return nameOf(value) + ": " + typesOf(value); });
  }

  void print(const Region &region) {
    ++depth;
    for (const Op &op : region.ops)
      if (!isImplied(op))
        print(op);
    --depth;
  }

  void print(const Op &op) {
    const std::string results = op.results.empty() ? "" : namesOf(op.results) + " =";
    const std::string rest = is(op, op::kFor)          ? loopHead(op)
                             : is(op, op::kIf)         ? branchHead(op)
                             : is(op, op::kTensorView) ? tensorView(op)
                                                       : bySyntax(op);
    line(fmt::format("{} {} {}", results, op.kind.name, rest));
    if (op.regions.empty())
      return;
    if (is(op, op::kReduce) || is(op, op::kScan))
      line(fmt::format("({}) {{", declared(op.regions.front().arguments)));
    print(op.regions.front());
    if (is(op, op::kIf) && !isImplied(op.regions.back().ops.front())) {
      line("} else {");
      print(op.regions.back());
    }
    line("}");
  }

  std::string bySyntax(const Op &op) {
    const Ids none;
    const ArrayRef<Id> main = op.operands.empty() ? none : op.operands.front();
    const ArrayRef<Id> last = op.operands.size() < 2 ? none : op.operands.back();
    std::vector<std::string> words;
    words.reserve(op.attributes.size());
    for (const OpAttribute &attribute : op.attributes)
      words.push_back(std::visit(AttributeText(), attribute));
    using fmt::arg;
    return fmt::format(
        fmt::runtime(op.kind.syntax), namesOf(main),
        op.operands.size() < 2 ? "" : namesOf(op.operands[1]),
        arg("head", namesOf(main.take_front())),
        arg("tail", main.empty() ? "" : namesOf(main.drop_front())),
        arg("token", last.empty() ? "" : "token = " + namesOf(last)),
        arg("options", llvm::join(words, " ")), arg("option", words.empty() ? "" : words.front()),
        arg("lastOption", words.empty() ? "" : words.back()), arg("from", typesOf(main)),
        arg("first", typesOf(main.take_front())), arg("to", typesOf(op.results)),
        arg("firstResult", typesOf(ArrayRef(op.results).take_front())));
  }

  std::string resultsThenBody(const Op &op) const {
    return op.results.empty() ? "{" : fmt::format("-> ({}) {{", typesOf(op.results));
  }

  std::string branchHead(const Op &op) {
    return namesOf(op.operands.front()) + " " + resultsThenBody(op);
  }

  std::string loopHead(const Op &op) {
    const Ids &operands = op.operands.front();
    const Ids &arguments = op.regions.front().arguments;
    std::string head =
        fmt::format("{} in ({} to {}, step {}) : {} ", nameOf(arguments[0]), nameOf(operands[0]),
                    nameOf(operands[1]), nameOf(operands[2]), typesOf(operands[0]));
    if (!op.results.empty())
      head += fmt::format("iter_values({}) ", joined(llvm::seq(op.results.size()), [&](size_t at) {
                            return nameOf(arguments[1 + at]) + " = " + nameOf(operands[3 + at]);
                          }));
    return head + resultsThenBody(op);
  }

  std::string tensorView(const Op &op) {
    const ValueType &type = entry.types[op.results.front()];
    auto mixed = [&](const Extents &extents, ArrayRef<Id> given) {
      return joined(extents, [&](int64_t extent) {
        return extent == kDynamic ? nameOf(given.consume_front()) : std::to_string(extent);
      });
    };
    const bool isStatic = op.operands[1].empty() && op.operands[2].empty();
    return fmt::format("{}, shape = [{}], strides = [{}] : {} {}", namesOf(op.operands[0]),
                       mixed(type.sizes, op.operands[1]), mixed(type.strides, op.operands[2]),
                       isStatic ? "" : "tile<i64> ->", textOf(type));
  }

  const Entry &entry;
  std::string &text;
  std::map<Id, size_t> numbers;
  int depth = 1;
};

} // namespace

std::string writeText(const TileModule &module) {
  std::string text = "cuda_tile.module @kernels {\n";
  for (const Entry &entry : module.entries)
    Printer(entry, text).run(module.chip);
  return text + "}\n";
}

} // namespace tw::cutile
