#include "cli/CommandLine.h"

#include "cli/Command.h"
#include "cli/ToyForm.h"
#include "compiler/OptDriver.h"
#include "tune/Worker.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

namespace tw::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

std::vector<Command> allCommands() {
  return {runCommand(),     compileCommand(), checkCommand(),   profileCommand(), tuneCommand(),
          recordsCommand(), simCommand(),     targetsCommand(), doctorCommand()};
}

void addOption(CLI::App &app, const Option &option) {
  const bool isOptional = option.names.starts_with('[');
  const std::string names = option.names.substr(isOptional, option.names.size() - 2UL * isOptional);
  auto add = [&]<typename T>(T *value) {
    if constexpr (std::is_same_v<T, bool>)
      return app.add_flag(names, *value, option.help);
    else
      return app.add_option(names, *value, option.help)->allow_extra_args(false);
  };
  CLI::Option *added = std::visit(add, option.value);
  added->type_name(option.placeholder);
  added->required(option.isRequired || (added->get_positional() && !isOptional));
  if (!option.choices.empty())
    added->check(CLI::IsMember(option.choices).description(""))
        ->type_name(fmt::to_string(fmt::join(option.choices, "|")));
}

int report(const Error &error, int status) {
  fmt::print(stderr, "{}\n", error.str());
  return status;
}

int reportUsage(Error error, const std::string &command) {
  error.notes.push_back(
      fmt::format("see 'tilewright {}--help'", command.empty() ? "" : command + " "));
  return report(error, kWrongUsage);
}

int execute(const Command &command) {
  if (const Status usage = command.checkUsage ? command.checkUsage() : Status(); !usage)
    return reportUsage(usage.error(), command.name);
  try {
    const Status status = command.run();
    return status ? 0 : report(status.error(), kFailure);
  } catch (const std::system_error &error) { // as when no thread can be started
    return report({.message = error.what()}, kFailure);
  }
}

/// Nothing is half written at any time, so the process can just end.
[[noreturn]] void endForLackOfMemory() {
  std::fputs("error: out of memory\n", stderr);
  std::_Exit(kFailure);
}

} // namespace

int runCommandLine(int argc, char **argv) {
  std::set_new_handler(endForLackOfMemory);
  std::signal(SIGXFSZ, SIG_IGN); // so that a write past `ulimit -f` fails as on a full disk
  std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  if (!arguments.empty() && arguments.front() == "opt")
    return runOptDriver(argc - 1, argv + 1) ? 0 : kFailure;
  if (arguments.size() == 1 && arguments.front() == tune::kWorkerCommand)
    tune::serveAsWorker();

  CLI::App app("Compiles tensor programs into fused kernels for CPUs and GPUs.", "tilewright");
  app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
  app.footer("The Toy tutorial's form works too: tilewright FILE -emit=STAGE [-opt] [-x mlir]");
  app.require_subcommand(1);
  const std::vector<Command> commands = allCommands();
  for (const Command &command : commands) {
    CLI::App *subcommand = app.add_subcommand(command.name, command.help);
    subcommand->footer("");
    for (const Option &option : command.options)
      addOption(*subcommand, option);
  }
  app.add_subcommand("opt", "Run mlir-opt's driver with our dialects and passes");
  auto find = [&](const std::string &name) {
    return std::ranges::find(commands, name, &Command::name);
  };

  if (!arguments.empty() && find(arguments.front()) == commands.end()) {
    Result<std::vector<std::string>> translated = translateToyForm(arguments);
    if (!translated)
      return reportUsage(translated.error(), "");
    arguments = std::move(*translated);
  }
  const auto chosen = arguments.empty() ? commands.end() : find(arguments.front());
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success &request) {
    std::ostringstream text;
    app.exit(request, text);
    const Status written = writeOutput("", text.str());
    return written ? 0 : report(written.error(), kFailure);
  } catch (const CLI::ParseError &refusal) {
    Error error{.message = refusal.what()};
    if (error.message.find("not expected") != std::string::npos && error.message.ends_with(".npy"))
      error.notes.emplace_back("each array needs its own option, as in -i a.npy -i b.npy");
    return reportUsage(error, chosen == commands.end() ? "" : chosen->name);
  }
  return chosen == commands.end() ? reportUsage({.message = "the command has to come first"}, "")
                                  : execute(*chosen);
}

} // namespace tw::cli
