#include "cli/Arguments.h"

#include "cli/Npy.h"
#include "reference/Reference.h"
#include "support/Text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace tw::cli {
namespace {

/// For a symbolic size that nothing decides.
constexpr int64_t kDefaultSize = 64;

Result<HostArray> scalarOf(double value) {
  TW_TRY(HostArray scalar, HostArray::allocate(ElementType::F64, {}));
  std::memcpy(scalar.bytes().data(), &value, sizeof value);
  return scalar;
}

Result<HostArray> readArgument(const Parameter &parameter, std::string_view input) {
  if (!parameter.isScalar)
    return readNpy(input);
  double number = 0;
  if (const auto [end, error] = std::from_chars(input.begin(), input.end(), number);
      end == input.end() && error == std::errc())
    return scalarOf(number);
  TW_TRY(const HostArray array, readNpy(input));
  if (!array.shape.empty() || (!isFloat(array.type) && !parameter.symbol))
    return fail(ErrorKind::Type, "the argument '{}' takes a number, or {} array of rank 0",
                parameter.name, parameter.symbol ? "an" : "a float")
        .at({.file = std::string(input)});
  return scalarOf(array.valueAt(0));
}

/// The input for each argument.
Result<std::vector<std::string>> assignInputs(const Signature &signature,
                                              const std::vector<std::string> &inputs) {
  const std::vector<Parameter> &parameters = signature.arguments;
  std::vector<std::optional<std::string>> named(parameters.size());
  std::vector<std::string> unnamed;
  for (const std::string &input : inputs) {
    const size_t equals = input.find('=');
    const std::string name = input.substr(0, equals);
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    std::error_code unreadable;
    if (equals != input.npos && parameter != parameters.end()) {
      if (std::exchange(named[parameter - parameters.begin()], input.substr(equals + 1)))
        return fail(ErrorKind::Input, "the argument '{}' is given twice", name);
    } else if (equals == input.npos || std::filesystem::exists(input, unreadable)) {
      unnamed.push_back(input);
    } else {
      return fail(ErrorKind::Input, "'{}' has no argument '{}'", signature.name, name)
          .note("it takes {}", describe(parameters, signature));
    }
  }
  std::vector<std::string> assigned;
  assigned.reserve(named.size());
  auto next = unnamed.begin();
  for (const std::optional<std::string> &input : named)
    assigned.push_back(input ? *input : *next++);
  return assigned;
}

/// A size that has to equal others follows them, as the length of a mask does.
std::vector<int64_t> chooseSymbols(const Signature &signature,
                                   const std::map<std::string, int64_t> &dims) {
  std::vector<int64_t> symbols;
  symbols.reserve(signature.symbols.size());
  for (const std::string &name : signature.symbols)
    symbols.push_back(dims.contains(name) ? dims.at(name) : kDefaultSize);
  // A later constraint is in the symbols that the earlier ones have left.
  for (const Guard &guard :
       std::vector(signature.constraints.rbegin(), signature.constraints.rend()))
    for (const auto &[side, other] :
         {std::pair(guard.right, guard.left), {guard.left, guard.right}})
      if (const std::optional<int> symbol = side.asSymbol();
          symbol && guard.kind == Guard::Kind::Equal && !dims.contains(signature.symbols[*symbol]))
        symbols[*symbol] = std::max<int64_t>(other.evaluate(symbols), 0);
  return symbols;
}

} // namespace

std::string describe(const std::vector<Parameter> &parameters, const Signature &signature) {
  std::vector<std::string> parts;
  parts.reserve(parameters.size());
  for (const Parameter &parameter : parameters)
    parts.push_back(parameter.isScalar
                        ? parameter.name + (parameter.symbol ? ": integer" : ": number")
                        : fmt::format("{}: {} {}", parameter.name, nameOf(parameter.type),
                                      formatShape(parameter.shape, signature.symbols)));
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

Result<std::vector<HostArray>> readArguments(const Signature &signature,
                                             const std::vector<std::string> &inputs) {
  if (inputs.size() != signature.arguments.size())
    return fail(ErrorKind::Input, "'{}' needs one -i for each of its {} arguments, but has {}",
                signature.name, signature.arguments.size(), inputs.size())
        .note("it takes {}", describe(signature.arguments, signature));
  TW_TRY(const std::vector<std::string> assigned, assignInputs(signature, inputs));
  std::vector<HostArray> arguments(assigned.size());
  for (size_t index = 0; index < assigned.size(); ++index) {
    TW_TRY(arguments[index], readArgument(signature.arguments[index], assigned[index]));
  }
  return arguments;
}

Result<std::vector<HostArray>> randomArguments(const Signature &signature,
                                               const std::map<std::string, int64_t> &dims) {
  const std::vector<int64_t> symbols = chooseSymbols(signature, dims);
  std::string chosen;
  const auto mention = [&](int symbol) {
    if (const std::string &name = signature.symbols[symbol];
        !dims.contains(name) && chosen.find(" " + name + "=") == chosen.npos)
      chosen += fmt::format(" --dim {}={}", name, symbols[symbol]);
  };
  std::vector<HostArray> arguments;
  for (const Parameter &parameter : signature.arguments) {
    if (parameter.symbol) {
      mention(*parameter.symbol);
      TW_TRY(arguments.emplace_back(), scalarOf(static_cast<double>(symbols[*parameter.symbol])));
      continue;
    }
    std::vector<int64_t> shape;
    for (const SizeExpr &size : parameter.shape) {
      shape.push_back(size.evaluate(symbols));
      if (const std::optional<int> symbol = size.asSymbol())
        mention(*symbol);
    }
    TW_TRY(arguments.emplace_back(), HostArray::allocate(parameter.type, std::move(shape)));
    reference::fillRandom(arguments.back().view(), arguments.size());
  }
  if (!arguments.empty())
    fmt::print(stderr, "note: with no -i, the inputs are seeded random numbers{}{}\n",
               chosen.empty() ? "" : ", as with", printable(chosen));
  return arguments;
}

} // namespace tw::cli
