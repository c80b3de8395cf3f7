// A subcommand of `tilewright`. To add one, give it a file, declare its function below and list
// it in CommandLine.cpp, which is the only file that has to compile CLI11.
//
//   Command greetCommand() {
//     auto name = std::make_shared<std::string>();
//     return {"greet", "Say hello", {{"--name", name.get(), "Whom to greet"}},
//             [name]() -> Status { return writeOutput("", "hello " + *name); }};
//   }
#pragma once

#include "support/Error.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tw::cli {

struct Option {
  /// As "-t,--target". "FILE" is a positional argument, and "[FILE]" one that may be left out.
  std::string names;
  /// Where the value goes. A bool is a flag, and a vector takes one value each time it is given.
  std::variant<bool *, int64_t *, double *, std::string *, std::vector<std::string> *> value;
  std::string help;
  /// What the help calls the value, such as "X.npy".
  std::string placeholder;
  /// The values that it allows; any if this is empty.
  std::vector<std::string> choices;
  bool isRequired = false;
};

struct Command {
  std::string name;
  std::string help;
  std::vector<Option> options;
  /// Called once the options are filled in. An error is printed, and the exit status is then 1.
  std::function<Status()> run;
  /// If set, it is called first, to judge what `options` cannot express. Its error gives status 2.
  std::function<Status()> checkUsage;
};

Command runCommand();
Command compileCommand();
Command checkCommand();
Command profileCommand();
Command tuneCommand();
Command recordsCommand();
Command simCommand();
Command targetsCommand();
Command doctorCommand();

/// Writes to the file, or to standard output if `path` is empty or "-".
Status writeOutput(const std::string &path, std::string_view bytes);

} // namespace tw::cli
