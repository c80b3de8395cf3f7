// `tilewright sim`: one kernel of a PTX file, in the simulator.
#include "cli/ArrayText.h"
#include "cli/Command.h"
#include "cli/Npy.h"
#include "sim/HostLaunch.h"
#include "support/Text.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace tw::cli {
namespace {

constexpr int64_t kNotGiven = INT64_MIN;
constexpr int64_t kMaxElementsOnTerminal = 1000;

template <typename T>
std::optional<T> parseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

/// "4,2"
std::optional<std::vector<int64_t>> parseSizes(std::string_view text) {
  std::vector<int64_t> sizes;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::optional<uint32_t> size = parseNumber<uint32_t>(text.substr(start, end - start));
    if (!size)
      return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

Result<sim::Dim3> parseDim3(std::string_view option, std::string_view text) {
  std::optional<std::vector<int64_t>> sizes = parseSizes(text);
  if (!sizes || sizes->size() > 3)
    return fail(ErrorKind::Input, "{} takes one to three sizes, as X,Y,Z, not '{}'", option, text);
  sizes->resize(3, 1);
  return sim::Dim3{uint32_t((*sizes)[0]), uint32_t((*sizes)[1]), uint32_t((*sizes)[2])};
}

std::optional<sim::HostArgument> parseScalar(std::string_view text) {
  if (const auto number = parseNumber<int64_t>(text))
    return *number;
  if (const auto number = parseNumber<uint64_t>(text))
    return *number;
  if (const auto number = parseNumber<double>(text))
    return *number;
  return std::nullopt;
}

/// "X.npy", or "f32:4,2" for zeros.
Result<HostArray> makeArray(std::string_view text) {
  const size_t colon = text.find(':');
  const std::optional<ElementType> type = parseElementType(text.substr(0, colon));
  if (!type || colon == std::string_view::npos)
    return readNpy(text);
  const std::optional<std::vector<int64_t>> shape = parseSizes(text.substr(colon + 1));
  if (!shape)
    return fail(ErrorKind::Input, "'{}' is not a type and a shape, such as f32:4,2", text);
  TW_TRY(HostArray array, HostArray::allocate(*type, *shape));
  std::ranges::fill(array.bytes(), std::byte{0});
  return array;
}

/// What may come before an array: "empty:", or "map:SWIZZLE:BOX:" for a tensor map.
Result<sim::HostBuffer> makeBuffer(std::string_view text, HostArray &array) {
  const auto takeField = [&] {
    const std::string_view field = text.substr(0, text.find(':'));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
  };
  const std::string_view given = text;
  const bool isMap = text.starts_with("map:");
  const bool isEmpty = text.starts_with("empty:");
  if (isMap || isEmpty)
    takeField();
  const std::optional<uint32_t> swizzle = isMap ? parseNumber<uint32_t>(takeField()) : 0;
  const std::optional<std::vector<int64_t>> box = isMap ? parseSizes(takeField()) : std::nullopt;
  if (isMap && (!swizzle || !box))
    return fail(ErrorKind::Input, "'{}' is not a tensor map, such as map:128:64,64:X.npy", given);
  TW_TRY(array, makeArray(text));
  sim::HostBuffer buffer{.bytes = array.bytes(), .isUninitialized = isEmpty};
  if (isEmpty)
    std::ranges::fill(buffer.bytes, sim::kPoison);
  if (isMap) {
    const ArrayView view = array.view();
    TW_TRY(buffer.map,
           sim::TensorMap::of(view.shape, view.strides, bytesOf(view.type), *box, *swizzle));
  }
  return buffer;
}

/// By the number of their argument, from 1.
using Arrays = std::map<size_t, HostArray>;
using Snapshots = std::map<size_t, std::vector<std::byte>>;

struct Output {
  const HostArray *array;
  std::string path;
};

Result<Output> parseOutput(const std::string &text, const Arrays &arrays) {
  const size_t equals = text.find('=');
  const auto found = arrays.find(parseNumber<size_t>(text.substr(0, equals)).value_or(0));
  if (equals == std::string::npos || found == arrays.end())
    return fail(ErrorKind::Input, "-o takes N=Y.npy, where argument N is an array, not '{}'", text)
        .note("arguments are numbered from 1");
  return Output{&found->second, text.substr(equals + 1)};
}

std::string formatChanged(const Arrays &arrays, const Snapshots &originals) {
  const bool isTerminal = isatty(STDOUT_FILENO) != 0;
  std::string text;
  for (const auto &[number, array] : arrays)
    if (!std::ranges::equal(array.bytes(), originals.at(number)))
      text += fmt::format("argument {}: {} ({})\n{}\n", number, nameOf(array.type),
                          fmt::join(array.shape, ", "),
                          formatAsLists(array, isTerminal && array.count > kMaxElementsOnTerminal));
  return text;
}

struct Sim {
  std::string file;
  std::string kernel;
  std::string grid = "1";
  std::string block = "1";
  std::string cluster;
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;
  int64_t sharedBytes = kNotGiven;
  int64_t stepLimit = sim::kDefaultStepLimit;

  Status checkUsage() const {
    TW_CHECK(parseDim3("--grid", grid));
    TW_CHECK(parseDim3("--block", block));
    if (!cluster.empty())
      TW_CHECK(parseDim3("--cluster", cluster));
    return {};
  }

  Result<sim::HostLaunch> prepare(Arrays &arrays) const {
    sim::HostLaunch launch{.fileName = file,
                           .kernel = kernel,
                           .grid = *parseDim3("--grid", grid),
                           .block = *parseDim3("--block", block),
                           .stepLimit = stepLimit};
    TW_TRY(launch.ptx, readTextFile(file));
    if (!cluster.empty())
      launch.cluster = *parseDim3("--cluster", cluster);
    if (sharedBytes != kNotGiven)
      launch.dynamicSharedBytes = sharedBytes;
    for (const std::string &text : arguments) {
      std::optional<sim::HostArgument> argument = parseScalar(text);
      if (!argument) {
        TW_TRY(argument, makeBuffer(text, arrays[launch.arguments.size() + 1]));
      }
      launch.arguments.push_back(std::move(*argument));
    }
    return launch;
  }

  Status run() const {
    Arrays arrays;
    TW_TRY(const sim::HostLaunch launch, prepare(arrays));
    std::vector<Output> files;
    for (const std::string &text : outputs) {
      TW_TRY(files.emplace_back(), parseOutput(text, arrays));
    }
    Snapshots originals;
    if (files.empty())
      for (const auto &[number, array] : arrays)
        originals[number].assign(array.bytes().begin(), array.bytes().end());

    TW_TRY(const sim::Counters counters, launch.run());
    for (const Output &output : files)
      TW_CHECK(writeNpy(output.path, *output.array));
    std::string text = files.empty() ? formatChanged(arrays, originals) : "";
    for (const auto &[name, count] : counters)
      text += fmt::format("{:<28}{:>12}\n", name, count);
    return writeOutput("", text);
  }
};

} // namespace

Command simCommand() {
  auto sim = std::make_shared<Sim>();
  return {
      "sim",
      "Run a PTX kernel in the simulator, which checks its accesses and counts its work",
      {{"FILE", &sim->file, "PTX from any compiler"},
       {.names = "--kernel",
        .value = &sim->kernel,
        .help = "The entry to launch",
        .placeholder = "K",
        .isRequired = true},
       {"--grid", &sim->grid, "Blocks (default: 1)", "X,Y,Z"},
       {"--block", &sim->block, "Threads in each block (default: 1)", "X,Y,Z"},
       {"--cluster", &sim->cluster, "Blocks in each cluster (default: as the kernel asks)",
        "X,Y,Z"},
       {"--arg", &sim->arguments,
        "The next argument: a number, X.npy, zeros such as f32:4,2, uninitialized memory such as "
        "empty:f32:4,2, or a tensor map with its swizzle and box, such as map:128:64,64:X.npy",
        "VALUE"},
       {"-o,--output", &sim->outputs,
        "Save argument N, counted from 1 (default: print the arrays that changed)", "N=Y.npy"},
       {"--shared", &sim->sharedBytes, "Dynamic shared memory (default: all that the chip allows)",
        "BYTES"},
       {"--step-limit", &sim->stepLimit,
        "Warp instructions that a block may execute (default: 1e9)", "N"}},
      [sim] { return sim->run(); },
      [sim] { return sim->checkUsage(); }};
}

} // namespace tw::cli
