#include "cli/Command.h"
#include "support/Text.h"
#include "tune/Exchange.h"

namespace tw::cli {
namespace {

struct Exchange {
  std::vector<std::string> imports;
  std::string exported;

  Status run() const {
    for (const std::string &file : imports) {
      TW_TRY(const std::string json, readTextFile(file == "-" ? "/dev/stdin" : file));
      TW_TRY(const std::string summary, tune::importRecords(json, file));
      fmt::print(stderr, "{}", summary);
    }
    if (exported.empty() && !imports.empty())
      return {};
    TW_TRY(const std::string text, exported.empty() ? tune::listRecords() : tune::exportRecords());
    return writeOutput(exported, text);
  }
};

} // namespace

Command recordsCommand() {
  auto exchange = std::make_shared<Exchange>();
  return {"records",
          "List, export or import tuning records",
          {{"--import", &exchange->imports, "Add the records of an exported file", "FILE.json"},
           {"--export", &exchange->exported, "Write all records to a file", "FILE.json"}},
          [exchange] { return exchange->run(); }};
}

} // namespace tw::cli
