// Loops, which are unrolled, and sequences and optionals, which exist only at compile time.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "support/SizeBounds.h"

#include <algorithm>
#include <limits>

namespace tw::frontend::onnx {
namespace {

Tensor knownScalar(ElementType type, int64_t value) { return Tensor::ofSizes(type, {}, {value}); }

Tensors inputsOf(const Node &node, size_t first, size_t end) {
  Tensors inputs;
  for (size_t index = first; index < end; ++index)
    inputs.push_back(node.tensor(index));
  return inputs;
}

Result<Terms> termsOf(const Node &node, const Tensors &tensors) {
  Terms terms;
  for (const Tensor &tensor : tensors) {
    if (!tensor || tensor.items())
      return fail(ErrorKind::Type, "{} needs a tensor, but got a sequence or nothing", node.type());
    terms.emplace_back(node.builder, tensor.valueIn(node.builder));
  }
  if (terms.empty())
    return fail(ErrorKind::Unsupported, "{} has no tensors to take its result's shape from",
                node.type());
  return terms;
}

/// What the trips of a loop hand on, and what they have put aside for the node's last outputs.
struct Trips {
  Trips(const Node &node, Tensors initial)
      : carried(std::move(initial)),
        collected(std::max(node.outputCount(), carried.size()) - carried.size()) {}

  Status record(const Node &node, std::span<const Tensor> results) {
    if (results.size() < carried.size() + collected.size())
      return fail(ErrorKind::Input, "the body of {} has too few outputs", node.type());
    std::ranges::copy(results.first(carried.size()), carried.begin());
    for (size_t number = 0; number < collected.size(); ++number)
      collected[number].push_back(results[carried.size() + number]);
    return {};
  }

  Tensors carried;
  std::vector<Tensors> collected;
};

/// An entry of one of Scan's lists of axes and directions.
int64_t entryOf(const Node &node, std::string_view name, size_t number) {
  const Integers list = node.find<Integers>(name).value_or(Integers());
  return number < list.size() ? list[number] : 0;
}

Status giveAll(Node &node, const Trips &trips) {
  for (const Tensor &tensor : trips.carried)
    TW_CHECK(node.give(tensor));
  for (size_t number = 0; number < trips.collected.size(); ++number) {
    TW_TRY(Terms parts, termsOf(node, trips.collected[number]));
    if (entryOf(node, "scan_output_directions", number) != 0)
      std::ranges::reverse(parts);
    TW_CHECK(node.give(stack(parts, entryOf(node, "scan_output_axes", number))));
  }
  return {};
}

Result<bool> goesOn(const Tensors &results) {
  const std::optional<Shape> known =
      results.empty() || !results[0] ? std::nullopt : results[0].sizes();
  if (!known || known->size() != 1 || !known->front().constant())
    return fail(ErrorKind::Unsupported, "Loop needs a condition that is known at compile time")
        .note("run the loop around the model, and compile only its body");
  return known->front() != 0;
}

Status loop(Node &node) {
  TW_TRY(const Graph *body, node.required<const Graph *>("body"));
  TW_TRY(const SizeExpr most, node.has(0) ? node.size(0) : std::numeric_limits<int64_t>::max());
  TW_TRY(bool runs, node.has(1) ? node.integer(1) : 1);
  if (!most.constant())
    TW_CHECK(unrolledSteps(node, most));
  Trips trips(node, inputsOf(node, 2, node.inputCount()));
  for (int64_t trip = 0; runs && trip < *most.constant(); ++trip) {
    TW_CHECK(unrolledSteps(node, trip + 1));
    Tensors arguments{knownScalar(ElementType::I64, trip), knownScalar(ElementType::Bool, 1)};
    arguments.insert(arguments.end(), trips.carried.begin(), trips.carried.end());
    TW_TRY(const Tensors results, node.run(*body, arguments));
    if (node.has(1) || results.empty()) {
      TW_TRY(runs, goesOn(results));
    }
    TW_CHECK(trips.record(node, std::span(results).subspan(1)));
  }
  return giveAll(node, trips);
}

Status scan(Node &node) {
  TW_TRY(const Graph *body, node.required<const Graph *>("body"));
  TW_TRY(const size_t count, positiveAttribute(node, "num_scan_inputs"));
  const size_t first = node.inputCount() - std::min(count, node.inputCount());
  TW_TRY(Terms scanned,
         termsOf(node, inputsOf(node, first, first + std::min(count, node.inputCount()))));
  std::optional<SizeExpr> length;
  for (size_t number = 0; number < scanned.size(); ++number) {
    const int64_t step = entryOf(node, "scan_input_directions", number) == 0 ? 1 : -1;
    scanned[number] = scanned[number]
                          .then(&Builder::moveAxes, {entryOf(node, "scan_input_axes", number)}, {0})
                          .slice(0, {.step = step});
    TW_TRY(const Value rows, scanned[number]);
    length = length.value_or(rows.shape()[0]);
    TW_CHECK(node.builder.require({Guard::Kind::Equal, *length, rows.shape()[0]}));
  }
  TW_TRY(const int64_t steps, unrolledSteps(node, node.builder.resolve(*length)));
  Trips trips(node, inputsOf(node, 0, first));
  for (int64_t step = 0; step < steps; ++step) {
    Tensors arguments = trips.carried;
    for (const Term &rows : scanned) {
      TW_TRY(arguments.emplace_back(), rows.at(0, step));
    }
    TW_TRY(const Tensors results, node.run(*body, arguments));
    TW_CHECK(trips.record(node, results));
  }
  return giveAll(node, trips);
}

Result<Tensors> itemsOf(const Node &node) {
  if (const Tensors *items = node.tensor(0).items())
    return *items;
  return fail(ErrorKind::Type, "{} needs a sequence, but got a tensor", node.type());
}

/// The position in an input, or else the last of `count`. A negative one counts from `length`.
Result<int64_t> positionIn(const Node &node, size_t index, int64_t length, int64_t count) {
  TW_TRY(const int64_t given, node.has(index) ? node.integer(index) : count - 1);
  const int64_t position = given < 0 ? given + length : given;
  if (position < 0 || position >= count)
    return fail(ErrorKind::Index, "a sequence of {} has no position {}", length, given);
  return position;
}

Status sequenceAt(Node &node) {
  TW_TRY(const Tensors items, itemsOf(node));
  TW_TRY(const int64_t position, positionIn(node, 1, std::ssize(items), std::ssize(items)));
  return node.give(items[position]);
}

Status sequenceInsert(Node &node) {
  TW_TRY(Tensors items, itemsOf(node));
  TW_TRY(const int64_t position, positionIn(node, 2, std::ssize(items), std::ssize(items) + 1));
  items.insert(items.begin() + position, node.tensor(1));
  return node.give(Tensor::ofItems(std::move(items)));
}

Status sequenceErase(Node &node) {
  TW_TRY(Tensors items, itemsOf(node));
  TW_TRY(const int64_t position, positionIn(node, 1, std::ssize(items), std::ssize(items)));
  items.erase(items.begin() + position);
  return node.give(Tensor::ofItems(std::move(items)));
}

Status sequenceLength(Node &node) {
  TW_TRY(const Tensors items, itemsOf(node));
  return node.give(knownScalar(ElementType::I64, std::ssize(items)));
}

Status concatFromSequence(Node &node) {
  TW_TRY(const Tensors items, itemsOf(node));
  TW_TRY(const Terms parts, termsOf(node, items));
  TW_TRY(const int64_t axis, node.required<int64_t>("axis"));
  return node.give(node.flag("new_axis") ? stack(parts, axis) : Term::concat(parts, axis));
}

Result<Shape> partLengths(const Node &node, const SizeExpr &size) {
  if (node.has(1) && node.tensor(1).rank() > 0)
    return node.sizes(1);
  TW_TRY(const SizeExpr length, node.has(1) ? node.size(1) : 1);
  TW_CHECK(node.builder.require({Guard::Kind::AtMost, 1, length}));
  TW_TRY(const int64_t count, unrolledSteps(node, ceilDiv(size, length)));
  Shape lengths(count, length);
  if (count > 0)
    lengths.back() = size - length * (count - 1);
  return lengths;
}

Status splitToSequence(Node &node) {
  TW_TRY(const int64_t axis, axisAttribute(node, 0));
  const SizeExpr size = node.shape(0)[axis];
  TW_TRY(const Shape lengths, partLengths(node, size));
  const bool keepsAxis = node.has(1) || node.flag("keepdims", true);
  const Term x = term(node, 0);
  Tensors items;
  SizeExpr start = 0;
  for (const SizeExpr &length : lengths) {
    TW_CHECK(node.builder.require({Guard::Kind::AtMost, 0, length}));
    TW_TRY(items.emplace_back(),
           keepsAxis ? x.slice(axis, {start, start + length}) : x.at(axis, start));
    start = start + length;
  }
  TW_CHECK(node.builder.require({Guard::Kind::Equal, start, size}));
  return node.give(Tensor::ofItems(std::move(items)));
}

Status sequenceConstruct(Node &node) {
  return node.give(Tensor::ofItems(inputsOf(node, 0, node.inputCount())));
}

Status hasElement(Node &node) { return node.give(knownScalar(ElementType::Bool, node.has(0))); }
Status passOn(Node &node) { return node.give(node.tensor(0)); }

} // namespace

Operators loopOperators() {
  constexpr bool kTakesSequences = true;
  return {{"ConcatFromSequence", concatFromSequence, 1, 1, kTakesSequences},
          {"Loop", loop, 0, 1, kTakesSequences},
          {"Optional", passOn, 1, 1, kTakesSequences},
          {"OptionalGetElement", passOn, 1, 1, kTakesSequences},
          {"OptionalHasElement", hasElement, 0, 1, kTakesSequences},
          {"Scan", scan, 0, 9},
          {"SequenceAt", sequenceAt, 2, 1, kTakesSequences},
          {"SequenceConstruct", sequenceConstruct},
          {"SequenceEmpty", sequenceConstruct, 0},
          {"SequenceErase", sequenceErase, 1, 1, kTakesSequences},
          {"SequenceInsert", sequenceInsert, 2, 1, kTakesSequences},
          {"SequenceLength", sequenceLength, 1, 1, kTakesSequences},
          {"SplitToSequence", splitToSequence}};
}

} // namespace tw::frontend::onnx
