#include "schedule/Records.h"

#include "support/Environment.h"
#include "support/Forks.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstdarg>
#include <mutex>

namespace fs = std::filesystem;

namespace tw {
namespace {

constexpr int kApplicationId = 0x54575452; // "TWTR"
/// A compile would rather do without records than wait long for them.
constexpr int kReadWaitMilliseconds = 2'000;
constexpr int kWriteWaitMilliseconds = 60'000;

// The journal is SQLite's default. A write-ahead log would keep a folder that cannot be written
// from being read, and does not work on a network file system.
constexpr const char *kTables = R"(
CREATE TABLE IF NOT EXISTS trials (
  kernel TEXT NOT NULL, symbols TEXT NOT NULL, target TEXT NOT NULL, options TEXT NOT NULL,
  generator TEXT NOT NULL, schedule TEXT NOT NULL,
  outcome TEXT NOT NULL CHECK (outcome IN ('timed', 'slow', 'refused', 'crashed', 'hung', 'wrong')),
  seconds REAL CHECK ((seconds IS NOT NULL) = (outcome IN ('timed', 'slow'))),
  detail TEXT NOT NULL,
  UNIQUE (kernel, symbols, target, options, generator, schedule));
CREATE TABLE IF NOT EXISTS winners (
  kernel TEXT NOT NULL, symbols TEXT NOT NULL, target TEXT NOT NULL, options TEXT NOT NULL,
  generator TEXT NOT NULL, label TEXT NOT NULL, schedule TEXT NOT NULL,
  seconds REAL NOT NULL, default_seconds REAL NOT NULL, trials INTEGER NOT NULL,
  UNIQUE (kernel, symbols, target, options, generator));
)";

/// SQLite's own locks belong to the process. They would not keep out another copy of SQLite in it,
/// such as Python's, which would then roll back our transactions. These belong to the open file.
int controlWithFileLocks(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (command != F_SETLK && command != F_GETLK)
    return fcntl(file, command, argument);
  static_cast<struct flock *>(argument)->l_pid = 0;
  return fcntl(file, command == F_SETLK ? F_OFD_SETLK : F_OFD_GETLK, argument);
}

std::recursive_mutex &sqliteMutex() {
  static std::recursive_mutex mutex = [] {
    sqlite3_vfs *system = sqlite3_vfs_find(nullptr);
    system->xSetSystemCall(system, "fcntl",
                           reinterpret_cast<sqlite3_syscall_ptr>(controlWithFileLocks));
    return std::recursive_mutex();
  }();
  return mutex;
}

/// SQLite takes it that its connections share their locks, so only one may hold any at a time.
class Turn {
  NoForks noForks;
  std::scoped_lock<std::recursive_mutex> lock{sqliteMutex()};
};

} // namespace

/// Values are bound, and read, in the order of the table's columns.
class Records::Statement {
public:
  template <typename... Values>
  Statement(const Records &records, const std::string &sql, const Values &...values)
      : records(records) {
    sqlite3_prepare_v2(records.connection.get(), sql.c_str(), -1, &handle, nullptr);
    if (handle != nullptr)
      (bind(values), ...);
  }
  Statement(const Statement &) = delete;
  ~Statement() { sqlite3_finalize(handle); }

  Status run() {
    return rows<int64_t>().map([](const auto &) {});
  }

  template <typename Row>
  Result<std::vector<Row>> rows() {
    std::vector<Row> found;
    int code = SQLITE_ERROR;
    while (handle != nullptr && (code = sqlite3_step(handle)) == SQLITE_ROW) {
      column = 0;
      read(found.emplace_back());
    }
    if (code != SQLITE_DONE)
      return records.failure();
    return found;
  }

private:
  void bind(std::string_view text) {
    sqlite3_bind_text64(handle, ++bound, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  void bind(int64_t number) { sqlite3_bind_int64(handle, ++bound, number); }
  void bind(double number) { sqlite3_bind_double(handle, ++bound, number); }
  void bind(const RecordKey &key) {
    for (const auto &part : {key.kernel, key.symbols, key.target, key.options, key.generator})
      bind(part);
  }

  void read(std::string &text) {
    const auto *stored = reinterpret_cast<const char *>(sqlite3_column_text(handle, column++));
    text = stored != nullptr ? stored : "";
  }
  void read(int64_t &number) { number = sqlite3_column_int64(handle, column++); }
  void read(double &number) { number = sqlite3_column_double(handle, column++); }
  void read(RecordKey &key) {
    readEach(key.kernel, key.symbols, key.target, key.options, key.generator);
  }
  void read(Trial &trial) {
    std::string outcome;
    readEach(trial.key, trial.schedule, outcome, trial.seconds, trial.detail);
    trial.outcome = parseOutcome(outcome).value_or(Outcome::Refused);
  }
  void read(Winner &it) {
    readEach(it.key, it.label, it.schedule, it.seconds, it.defaultSeconds, it.trials);
  }
  void readEach(auto &...values) { (read(values), ...); }

  const Turn turn;
  const Records &records;
  sqlite3_stmt *handle = nullptr;
  int bound = 0;
  int column = 0;
};

std::optional<Outcome> parseOutcome(std::string_view name) {
  const auto *found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end())
    return std::nullopt;
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

void Records::Close::operator()(sqlite3 *connection) const {
  const Turn turn;
  sqlite3_close(connection);
}

fs::path Records::standardPath() {
  if (fs::path chosen = environmentPath("TILEWRIGHT_TUNING_DB"); !chosen.empty())
    return chosen;
  const fs::path folder = userFolder("XDG_DATA_HOME", ".local/share");
  return folder.empty() ? folder : folder / "tuning.db";
}

Result<Records> Records::open(const fs::path &path, Access access) {
  if (path.empty())
    return fail(ErrorKind::Input, "there is no folder for tuning records, since HOME is not set")
        .note("set TILEWRIGHT_TUNING_DB to a file");
  const bool writes = access == Access::Write;
  std::error_code ignored;
  // SQLite would read a relative name that starts with "file:" or ":" as something else.
  const fs::path whole = fs::absolute(path, ignored);
  if (writes)
    fs::create_directories(whole.parent_path(), ignored);

  const Turn turn;
  Records records;
  records.file = path.string();
  sqlite3 *connection = nullptr;
  // A reader writes too if it may, to roll back what a killed writer left half done.
  const int code =
      sqlite3_open_v2(whole.c_str(), &connection,
                      SQLITE_OPEN_READWRITE | (writes ? SQLITE_OPEN_CREATE : 0), nullptr);
  records.connection.reset(connection);
  if (code != SQLITE_OK)
    return records.failure();
  sqlite3_busy_timeout(connection, writes ? kWriteWaitMilliseconds : kReadWaitMilliseconds);
  TW_CHECK(records.execute(writes ? "BEGIN IMMEDIATE" : "BEGIN"));
  TW_CHECK(records.checkVersion());
  if (writes)
    TW_CHECK(records.prepareForWriting());
  TW_CHECK(records.execute("COMMIT"));
  return records;
}

Status Records::checkVersion() {
  TW_TRY(const int64_t application, number("PRAGMA application_id"));
  TW_TRY(const int64_t version, number("PRAGMA user_version"));
  TW_TRY(hasTables, number("SELECT count(*) FROM sqlite_schema"));
  if (application != kApplicationId && (hasTables || application != 0))
    return fail(ErrorKind::Input, "this database belongs to another program")
        .at({file})
        .note("set TILEWRIGHT_TUNING_DB to another file");
  if (version > kRecordsVersion)
    return fail(ErrorKind::Unsupported,
                "the tuning records have format version {}, and this Tilewright reads up to {}",
                version, kRecordsVersion)
        .at({file})
        .note("upgrade Tilewright, or set TILEWRIGHT_TUNING_DB to another file");
  return {};
}

/// It always writes something, so that a file that cannot be written fails before any trial is run.
Status Records::prepareForWriting() {
  TW_TRY(const int64_t faults,
         number("SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'"));
  if (faults > 0)
    return fail(ErrorKind::Input, "cannot use the tuning records: the database is damaged")
        .at({file})
        .note("move it away, or set TILEWRIGHT_TUNING_DB to another file");
  hasTables = true;
  return execute(fmt::format("{}PRAGMA application_id = {}; PRAGMA user_version = {};", kTables,
                             kApplicationId, kRecordsVersion));
}

Failure Records::failure() const {
  const int code = sqlite3_errcode(connection.get());
  return fail(ErrorKind::Input, "cannot use the tuning records: {}",
              sqlite3_errmsg(connection.get()))
      .at({file})
      .note("{}, or set TILEWRIGHT_TUNING_DB to another file",
            code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? "move it away"
            : code == SQLITE_BUSY                           ? "end the program that has locked it"
            : code == SQLITE_FULL ? "make room on its disk"
                                  : "see that it and its folder can be written");
}

Status Records::execute(const std::string &sql) const {
  if (sqlite3_exec(connection.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    return failure();
  return {};
}

Result<int64_t> Records::number(const std::string &sql) const {
  return Statement(*this, sql).rows<int64_t>().map([](const auto &rows) { return rows.front(); });
}

Result<std::vector<Trial>> Records::trialsOf(const RecordKey &key) const {
  if (!hasTables)
    return {};
  return Statement(*this,
                   "SELECT * FROM trials WHERE (kernel, symbols, target, options, generator) = "
                   "(?, ?, ?, ?, ?) ORDER BY rowid",
                   key)
      .rows<Trial>();
}

/// One that has proved wrong since, here or in imported trials, is left out.
Result<std::vector<Winner>> Records::winnersOf(const std::string &kernel) const {
  if (!hasTables)
    return {};
  return Statement(
             *this,
             "SELECT * FROM winners WHERE kernel = ?1 AND (symbols, target, options, generator, "
             "schedule) NOT IN (SELECT symbols, target, options, generator, schedule FROM trials "
             "WHERE kernel = ?1 AND outcome = 'wrong') ORDER BY symbols, target",
             kernel)
      .rows<Winner>();
}

Result<RecordSet> Records::all() const {
  RecordSet set;
  if (!hasTables)
    return set;
  TW_TRY(set.winners, Statement(*this, "SELECT * FROM winners ORDER BY rowid").rows<Winner>());
  TW_TRY(set.trials, Statement(*this, "SELECT * FROM trials ORDER BY rowid").rows<Trial>());
  return set;
}

Status Records::add(const Trial &trial) {
  return Statement(*this,
                   "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?) "
                   "ON CONFLICT DO UPDATE SET (outcome, seconds, detail) = (?7, nullif(?8, 0), ?9) "
                   "WHERE ?7 = 'wrong' OR outcome = 'hung'",
                   trial.key, trial.schedule, nameOf(trial.outcome), trial.seconds, trial.detail)
      .run();
}

Status Records::store(const Winner &winner, std::string_view condition) {
  return Statement(*this,
                   fmt::format("INSERT INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
                               "ON CONFLICT DO UPDATE SET (schedule, seconds, default_seconds, "
                               "trials) = (?7, ?8, ?9, ?10) WHERE {}",
                               condition),
                   winner.key, winner.label, winner.schedule, winner.seconds, winner.defaultSeconds,
                   winner.trials)
      .run();
}

Status Records::replace(const Winner &winner) { return store(winner, "true"); }

Status Records::merge(const RecordSet &records) {
  const Turn turn;
  TW_CHECK(execute("BEGIN IMMEDIATE"));
  Status status = [&]() -> Status {
    for (const Trial &trial : records.trials)
      TW_CHECK(add(trial));
    for (const Winner &winner : records.winners)
      TW_CHECK(store(winner, "?8 / ?9 < seconds / default_seconds"));
    return execute("COMMIT");
  }();
  if (!status)
    std::ignore = execute("ROLLBACK");
  return status;
}

} // namespace tw
