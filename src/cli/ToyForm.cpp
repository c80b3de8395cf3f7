#include "cli/ToyForm.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace tw::cli {
namespace {

struct ToyStage {
  std::string_view name;
  std::string_view ours; // empty for those that run the program
  bool isForGpu = false;
};

constexpr std::array<ToyStage, 11> kToyStages{{
    {"ast", "ast"},
    {"mlir", "toy"},
    {"mlir-affine", "tile"},
    {"mlir-llvm", "llvm"},
    {"llvm", "llvm"},
    {"jit", ""},
    {"gpu-ir", "kernels", true},
    {"cuda-tile-ir", "cutile", true},
    {"gpu-affine", "tile", true},
    {"gpu-llvm", "llvm", true},
    {"nv-gpu-jit", "", true},
}};

/// Arguments as LLVM's tools take them: one dash or two, and `=` or a space before a value.
class LlvmArguments {
public:
  explicit LlvmArguments(std::vector<std::string> arguments) : rest(std::move(arguments)) {}

  bool has(std::string_view name) { return find(name) != rest.end(); }
  bool takeFlag(std::string_view name) {
    return std::erase_if(rest, [&](const std::string &word) { return nameIn(word) == name; }) > 0;
  }
  std::optional<std::string> take(std::string_view name) {
    auto word = find(name);
    if (word == rest.end())
      return std::nullopt;
    const std::string spelling = *word;
    word = rest.erase(word);
    if (const size_t equals = spelling.find('='); equals != std::string::npos)
      return spelling.substr(equals + 1);
    if (word == rest.end())
      return "";
    std::string value = *word;
    rest.erase(word);
    return value;
  }

  std::vector<std::string> rest;

private:
  static std::string_view nameIn(std::string_view word) {
    if (!word.starts_with('-'))
      return {};
    word.remove_prefix(word.starts_with("--") ? 2 : 1);
    return word.substr(0, word.find('='));
  }
  std::vector<std::string>::iterator find(std::string_view name) {
    return std::ranges::find(rest, name, nameIn);
  }
};

bool isGrid(std::string_view text) {
  const char *at = text.begin();
  for (int axis = 0; axis < 3; ++axis) {
    int64_t size = 0;
    if (axis > 0 && (at == text.end() || *at != ','))
      return false;
    at = std::from_chars(axis > 0 ? at + 1 : at, text.end(), size).ptr;
    if (size <= 0)
      return false;
  }
  return at == text.end();
}

Result<ToyStage> findStage(std::string_view name) {
  std::vector<std::string_view> names;
  for (const ToyStage &stage : kToyStages) {
    if (stage.name == name)
      return stage;
    names.push_back(stage.name);
  }
  return fail(ErrorKind::Input, "Toy has no stage '{}'", name)
      .note("its stages are {}; 'tilewright compile --emit' has more", fmt::join(names, ", "));
}

/// The GPU Toy compiler computes in f32, and goes through CUDA Tile. Gives the stage to emit.
std::string_view addGpuDefaults(const ToyStage &stage, LlvmArguments given,
                                std::vector<std::string> &options) {
  if (!given.has("dtype"))
    options.emplace_back("--dtype=f32");
  const std::optional<std::string> target = given.take(given.has("t") ? "t" : "target");
  const std::optional<std::string> device = given.take(given.has("d") ? "d" : "device");
  // tileiras shows no LLVM IR, so that comes from the cuda target. The nearest it has is PTX.
  const bool isLlvm = stage.ours == "llvm";
  if (target || device == "cpu")
    return isLlvm && target.value_or("").starts_with("cutile") ? "ptx" : stage.ours;
  options.emplace_back(isLlvm ? "--target=cuda" : "--target=cutile");
  // Text can be shown without a GPU, for the simulator's chip.
  if (!device && !stage.ours.empty())
    options.emplace_back("--device=sim");
  return stage.ours;
}

} // namespace

Result<std::vector<std::string>> translateToyForm(const std::vector<std::string> &arguments) {
  LlvmArguments given(arguments);
  const std::optional<std::string> stageName = given.take("emit");
  if (!stageName && arguments.front().starts_with('-'))
    return arguments;
  if (!stageName)
    return fail(ErrorKind::Input, "there is no command '{}'", arguments.front())
        .note("to run a program, write 'tilewright run FILE'");
  TW_TRY(const ToyStage stage, findStage(*stageName));
  // Our schedules choose the grid.
  if (const std::optional<std::string> grid = given.take("grid"); grid && !isGrid(*grid))
    return fail(ErrorKind::Input, "--grid takes three positive numbers, as X,Y,Z, not '{}'", *grid);

  std::vector<std::string> ours{stage.ours.empty() ? "run" : "compile"};
  const std::string_view emitted = stage.isForGpu ? addGpuDefaults(stage, given, ours) : stage.ours;
  if (!emitted.empty())
    ours.push_back(fmt::format("--emit={}", emitted));
  if (given.takeFlag("opt") && !stage.ours.empty())
    ours.emplace_back("--opt");
  if (const std::optional<std::string> language = given.take("x"))
    ours.insert(ours.end(), {"-x", *language});
  else if (std::ranges::count(given.rest, "-") > 0)
    ours.insert(ours.end(), {"-x", "toy"});
  ours.insert(ours.end(), given.rest.begin(), given.rest.end());
  return ours;
}

} // namespace tw::cli
