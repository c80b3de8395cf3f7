// Recurrent layers, unrolled. The products with the inputs of all steps are one matmul.
#include "frontend/onnx/Activations.h"
#include "frontend/onnx/Tables.h"
#include "graph/builder/Types.h"

namespace tw::frontend::onnx {
namespace {

constexpr size_t kWeights = 1, kRecurrence = 2, kBias = 3, kLengths = 4, kInitial = 5,
                 kPeepholes = 7;

using Function = std::function<Term(const Term &)>;

/// One direction of a layer.
struct Cell {
  const Node &node;
  int64_t direction;
  SizeExpr width;
  std::span<const Function> functions;

  /// The gates from `first` on, of an array that has all of them along `axis`.
  Term gates(const Term &all, int64_t first, int64_t count = 1, int64_t axis = -1) const {
    return all.slice(axis, {width * first, width * (first + count)});
  }
  Term parameter(size_t index) const { return wide(node, index).at(0, direction); }
  /// `hidden` times the recurrence of `count` gates, plus their bias. The layer has `total` gates.
  Term recur(const Term &hidden, int64_t first, int64_t count, int64_t total) const {
    const Term weights = gates(parameter(kRecurrence), first, count, 0).permute({1, 0});
    const Term sums = hidden.then(&Builder::matmul, weights, {});
    return node.has(kBias) ? sums + gates(parameter(kBias), total + first, count) : sums;
  }
  Term activate(size_t function, const Term &x) const {
    const std::optional<double> limit = node.find<double>("clip");
    return functions[function](limit ? clamp(x, -*limit, *limit) : x);
  }
};

Terms plainStep(const Cell &cell, const Term &input, const Terms &state) {
  return {cell.activate(0, input + cell.recur(state[0], 0, 1, 1))};
}

Terms gruStep(const Cell &cell, const Term &input, const Terms &state) {
  const Term &hidden = state[0];
  const Term both = cell.activate(0, cell.gates(input, 0, 2) + cell.recur(hidden, 0, 2, 3));
  const Term update = cell.gates(both, 0);
  const Term reset = cell.gates(both, 1);
  const Term recalled = cell.node.flag("linear_before_reset") ? reset * cell.recur(hidden, 2, 1, 3)
                                                              : cell.recur(reset * hidden, 2, 1, 3);
  const Term candidate = cell.activate(1, cell.gates(input, 2) + recalled);
  return {(update.apply("negative") + 1) * candidate + update * hidden};
}

Terms lstmStep(const Cell &cell, const Term &input, const Terms &state) {
  const Term sums = input + cell.recur(state[0], 0, 4, 4);
  const auto gate = [&](int64_t number, const Term &memory) {
    const Term sum = cell.gates(sums, number);
    return cell.activate(0, cell.node.has(kPeepholes)
                                ? sum + cell.gates(cell.parameter(kPeepholes), number) * memory
                                : sum);
  };
  const Term admit = gate(0, state[1]);
  const Term keep =
      cell.node.flag("input_forget") ? admit.apply("negative") + 1 : gate(2, state[1]);
  const Term memory = keep * state[1] + admit * cell.activate(1, cell.gates(sums, 3));
  return {gate(1, memory) * cell.functions[2](memory), memory};
}

struct Layer {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Terms (*step)(const Cell &, const Term &input, const Terms &state);
};

/// Those of all directions. Each takes the next of the alphas and betas, if it has a use for one.
Result<std::vector<Function>> functionsOf(const Node &node, const Layer &layer, size_t directions) {
  const auto given = node.find<std::vector<std::string>>("activations");
  const size_t count = layer.activations.size();
  if (given && given->size() < count * directions)
    return fail(ErrorKind::Input, "{} needs {} activations", node.type(), count * directions);
  Numbers alphas = node.find<Numbers>("activation_alpha").value_or(Numbers());
  Numbers betas = node.find<Numbers>("activation_beta").value_or(Numbers());
  const auto next = [](Numbers &numbers, const Activation::Parameter &parameter) {
    if (!parameter.attribute || numbers.empty())
      return parameter.otherwise;
    const double first = numbers.front();
    numbers.erase(numbers.begin());
    return first;
  };
  std::vector<Function> functions;
  for (size_t number = 0; number < count * directions; ++number) {
    const std::string &name = given ? (*given)[number] : layer.activations[number % count];
    const Activation *found = findActivation(name);
    if (!found)
      return fail(ErrorKind::Input, "{} has no activation '{}'", node.type(), name);
    functions.emplace_back([found, alpha = next(alphas, found->alpha),
                            beta = next(betas, found->beta)](const Term &x) {
      return found->formula(x, alpha, beta);
    });
  }
  return functions;
}

/// The hidden states of all steps, (steps, batch, width), and then each final state.
Terms sweep(const Cell &cell, const Layer &layer, int64_t steps, bool isReversed) {
  const Node &node = cell.node;
  const int64_t time = node.flag("layout") ? 1 : 0;
  const Shape ofState{node.shape(0)[1 - time], cell.width};
  const ElementType type = graph::wideType(node.tensor(0).type());
  Terms state;
  for (size_t index = kInitial; index < kInitial + layer.states; ++index)
    state.push_back(node.has(index) ? wide(node, index).at(time, cell.direction).reshape(ofState)
                                    : zeros(node.builder, ofState, type));
  Term inputs = wide(node, 0).then(&Builder::matmul, cell.parameter(kWeights).permute({1, 0}), {});
  if (node.has(kBias))
    inputs = inputs + cell.gates(cell.parameter(kBias), 0, layer.gates);

  Terms history;
  for (int64_t trip = 0; trip < steps; ++trip) {
    const int64_t step = isReversed ? steps - 1 - trip : trip;
    Terms next = layer.step(cell, inputs.at(time, step), state);
    Term output = next[0];
    if (node.has(kLengths)) {
      const Term isLive = asLine(term(node, kLengths), 1).apply("greater", step);
      output = isLive.apply("where", output, 0);
      for (size_t number = 0; number < next.size(); ++number)
        next[number] = isLive.apply("where", next[number], state[number]);
    }
    history.insert(isReversed ? history.begin() : history.end(), output);
    state = std::move(next);
  }
  state.insert(state.begin(), steps > 0 ? stack(history, 0)
                                        : zeros(node.builder, {0, ofState[0], cell.width}, type));
  return state;
}

Status recurrentLayer(Node &node, const Layer &layer) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 3));
  TW_TRY(const Shape recurrence, shapeOfRank(node, kRecurrence, 3));
  TW_TRY(const std::string way, choice(node, "direction", {"forward", "reverse", "bidirectional"}));
  const bool isBatchFirst = node.flag("layout");
  TW_TRY(const int64_t steps, unrolledSteps(node, shape[isBatchFirst ? 1 : 0]));
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  TW_TRY(const std::vector<Function> functions, functionsOf(node, layer, directions));

  std::vector<Terms> outputs(1 + layer.states);
  for (int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell{node, direction, recurrence[2],
                    std::span(functions).subspan(direction * layer.activations.size())};
    const Terms results = sweep(cell, layer, steps, direction == 1 || way == "reverse");
    for (size_t number = 0; number < outputs.size(); ++number)
      outputs[number].push_back(results[number]);
  }
  const Term history = stack(outputs[0], 1);
  TW_CHECK(giveRounded(node, isBatchFirst ? history.permute({2, 0, 1, 3}) : history));
  for (const Terms &state : std::span(outputs).subspan(1))
    TW_CHECK(giveRounded(node, stack(state, isBatchFirst ? 1 : 0)));
  return {};
}

/// LinearAttention's inputs, each (batch, steps, heads of the state, ...).
struct Tokens {
  Term queries; // heads that share the state, key features, 1
  Term keys;    // key features, 1
  Term values;  // 1, value features
  std::optional<Term> decays;
  std::optional<Term> rates;
};

Result<Tokens> tokensOf(const Node &node, const Shape &state, int64_t keyHeads) {
  constexpr size_t kDecay = 4, kRate = 5;
  TW_TRY(const int64_t queryHeads, positiveAttribute(node, "q_num_heads"));
  TW_TRY(const std::string rule,
         choice(node, "update_rule", {"gated_delta", "linear", "gated", "delta"}));
  if (node.has(kDecay) != rule.starts_with("gated") || node.has(kRate) != rule.ends_with("delta"))
    return fail(ErrorKind::Input, "LinearAttention's decay and beta do not fit the rule '{}'",
                rule);
  const auto split = [&](size_t index, Shape inner) {
    inner.insert(inner.begin(), {state[0], node.shape(0)[1]});
    return term(node, index).to(ElementType::F32).reshape(inner);
  };
  const auto shared = [&](const Term &x) {
    return x.then(&Builder::repeat, {floorDiv(state[1], keyHeads)}, 2);
  };
  Tokens tokens{shared(split(0, {keyHeads, queryHeads / keyHeads, state[2], 1})),
                shared(split(1, {keyHeads, state[2], 1})), split(2, {state[1], 1, state[3]})};
  if (node.has(kDecay)) {
    TW_TRY(const Shape shape, shapeOfRank(node, kDecay, 3));
    tokens.decays = split(kDecay, {state[1], floorDiv(shape[2], state[1]), 1}).apply("exp");
  }
  if (node.has(kRate))
    tokens.rates = term(node, kRate).expandDims({3, 4});
  return tokens;
}

Term nextState(Term state, const Tokens &tokens, int64_t step) {
  const Term key = tokens.keys.at(1, step);
  Term value = tokens.values.at(1, step);
  if (tokens.decays)
    state = state * tokens.decays->at(1, step);
  if (tokens.rates)
    value = (value - (state * key).reduce("sum", {Axes{2}, true})) * tokens.rates->at(1, step);
  return state + key * value;
}

Status linearAttention(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const Shape query, shapeOfRank(node, 0, 3));
  TW_TRY(const Shape key, shapeOfRank(node, 1, 3));
  TW_TRY(const Shape value, shapeOfRank(node, 2, 3));
  TW_TRY(const int64_t keyHeads, positiveAttribute(node, "kv_num_heads"));
  TW_TRY(const int64_t steps, unrolledSteps(node, query[1]));
  const int64_t valueHeads = node.attribute("v_num_heads", 0);
  const int64_t heads = valueHeads == 0 ? keyHeads : valueHeads;
  const Shape shape{query[0], heads, floorDiv(key[2], keyHeads), floorDiv(value[2], heads)};
  TW_TRY(const Tokens tokens, tokensOf(node, shape, keyHeads));

  Term state = node.has(3) ? term(node, 3).to(ElementType::F32).reshape(shape)
                           : zeros(builder, shape, ElementType::F32);
  Terms states{state.expandDims({1}).slice(1, {.stop = 0})};
  Terms outputs;
  for (int64_t step = 0; step <= steps; ++step) {
    // The first, empty part gives the results their shape when there is no step.
    if (step > 0) {
      state = nextState(state, tokens, step - 1);
      states.push_back(state.expandDims({1}));
    }
    const Term queries = tokens.queries.slice(1, {std::max<int64_t>(step - 1, 0), step});
    outputs.push_back((queries * states.back().expandDims({3})).reduce("sum", {Axes{4}}));
  }
  TW_TRY(const Value sums, Term::concat(outputs, 1));
  const Term output =
      Term(builder, sums).reshape({query[0], steps, elementCount(std::span(sums.shape()).last(3))});
  const double scale = node.attribute("scale", 0.0);
  TW_CHECK(giveRounded(node, scale != 0
                                 ? output * scale
                                 : output / Term(builder, builder.size(shape[2])).apply("sqrt")));
  const ElementType stateType = node.tensor(node.has(3) ? 3 : 0).type();
  TW_CHECK(node.give(state.to(stateType)));
  return node.give(Term::concat(states, 1).to(stateType));
}

Operator layerOperator(std::string_view name, Layer layer) {
  return {name, [layer = std::move(layer)](Node &node) { return recurrentLayer(node, layer); }, 3,
          7};
}

} // namespace

Operators recurrentOperators() {
  return {layerOperator("GRU", {3, 1, {"Sigmoid", "Tanh"}, gruStep}),
          layerOperator("LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}),
          layerOperator("RNN", {1, 1, {"Tanh"}, plainStep}),
          {"LinearAttention", linearAttention, 3}};
}

} // namespace tw::frontend::onnx
