// What the tuner has measured, in an SQLite file that any number of processes may share.
//
//   TW_TRY(Records records, Records::open(Records::standardPath(), Records::Access::Write));
//   TW_CHECK(records.add({key, scheduleJson, Outcome::Timed, 0.0013}));
//
// Each change is a transaction of its own, and is on the disk when the call returns.
#pragma once

#include "support/Error.h"

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct sqlite3;

namespace tw {

/// Of the database, and of the files that it exports.
inline constexpr int kRecordsVersion = 1;

/// All that a time depends on, but for the schedule.
struct RecordKey {
  std::string kernel;    // a digest of its formulas, sizes and strides
  std::string symbols;   // the values of those that it has: "s0=8 s2=768"
  std::string target;    // with its chip
  std::string options;   // "threads=2 tf32"
  std::string generator; // the version of the code generator, and of its tools

  bool operator==(const RecordKey &) const = default;
};

enum class Outcome : uint8_t {
  Timed,
  Slow,    // right, and so clearly slower than the best that its timing was cut short
  Refused, // by the back end, so it was not in the search space after all
  Crashed,
  Hung,
  Wrong,
  Simulated // right in the simulator. The database does not take this one.
};
inline constexpr std::array<std::string_view, 7> kOutcomeNames{
    "timed", "slow", "refused", "crashed", "hung", "wrong", "simulated"};
constexpr std::string_view nameOf(Outcome outcome) {
  return kOutcomeNames[static_cast<size_t>(outcome)];
}
std::optional<Outcome> parseOutcome(std::string_view name);
constexpr bool hasTime(Outcome outcome) { return outcome <= Outcome::Slow; }

struct Trial {
  RecordKey key;
  std::string schedule; // as toJson writes it
  Outcome outcome = Outcome::Timed;
  double seconds = 0;
  std::string detail; // what went wrong
};

/// The schedule to compile with. It is the default itself if nothing was faster.
struct Winner {
  RecordKey key;
  std::string label; // for people: "matmul i=512 j=512 k=512"
  std::string schedule;
  /// From the last race, in which the two ran side by side.
  double seconds = 0;
  double defaultSeconds = 0;
  int64_t trials = 0; // that it was chosen from

  bool beatsDefault() const { return seconds < defaultSeconds; }
};

struct RecordSet {
  std::vector<Winner> winners;
  std::vector<Trial> trials;
};

class Records {
public:
  /// To write, the file is made if need be. One that is damaged, newer or foreign is left as it is.
  enum class Access : uint8_t { Read, Write };
  static Result<Records> open(const std::filesystem::path &path, Access access);
  /// TILEWRIGHT_TUNING_DB, or else a file in the XDG data folder. Empty if there is no such folder.
  static std::filesystem::path standardPath();

  /// In the order in which they were added.
  Result<std::vector<Trial>> trialsOf(const RecordKey &key) const;
  /// For all symbols, targets, options and generators.
  Result<std::vector<Winner>> winnersOf(const std::string &kernel) const;
  Result<RecordSet> all() const;

  /// A schedule that has a trial already keeps it, unless that hung or this one is wrong.
  Status add(const Trial &trial);
  Status replace(const Winner &winner);
  /// Takes all or nothing. Of two winners, the one that gains more on its default stays.
  Status merge(const RecordSet &records);

private:
  class Statement;
  struct Close {
    void operator()(sqlite3 *connection) const;
  };

  Records() = default;
  Status checkVersion();
  Status prepareForWriting();
  Status store(const Winner &winner, std::string_view condition);
  Status execute(const std::string &sql) const;
  Result<int64_t> number(const std::string &sql) const;
  Failure failure() const;

  std::string file;
  std::unique_ptr<sqlite3, Close> connection;
  bool hasTables = false;
};

/// The form in which records travel between machines.
std::string toJson(const RecordSet &records);
Result<RecordSet> parseRecords(std::string_view json, const std::string &fileName);

} // namespace tw
