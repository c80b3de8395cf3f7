#include "compiler/Tunings.h"

#include "llvm/Support/xxhash.h"

#include <mutex>
#include <set>

using namespace mlir;

namespace tw {
namespace {

/// A guest takes at most this much of the time of the target's own code.
constexpr double kClearlyFaster = 0.98;

std::string textOf(const SymbolValues &symbols) {
  std::string text;
  for (const auto &[symbol, value] : symbols)
    text += fmt::format("{}s{}={}", text.empty() ? "" : " ", symbol, value);
  return text;
}

Result<SymbolValues> parseSymbols(StringRef text) {
  SymbolValues symbols;
  for (StringRef rest = text; !rest.empty(); rest = rest.ltrim()) {
    int symbol = 0;
    if (!rest.consume_front("s") || rest.consumeInteger(10, symbol) || !rest.consume_front("=") ||
        rest.consumeInteger(10, symbols[symbol]))
      return fail(ErrorKind::Input, "a record has the symbols '{}'", text.str());
  }
  return symbols;
}

} // namespace

Result<std::string> generatorOf(const Backend &backend) {
  TW_TRY(const std::string tools, backend.toolFingerprint());
  return fmt::format("{}{}{}", generatorVersion(), tools.empty() ? "" : " ", tools);
}

std::string digestOf(func::FuncOp kernel) {
  const llvm::XXH128_hash_t digest =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(kernel::namelessText(kernel)));
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

Result<RecordKey> recordKeyOf(const std::string &digest, const SymbolValues &symbols,
                              const Target &target, const CompileOptions &options) {
  TW_TRY(const auto backend, createBackend(target, {}));
  TW_TRY(std::string generator, generatorOf(*backend));
  std::vector<std::string> chosen;
  if (target.backend == BackendKind::Cpu)
    chosen.push_back(fmt::format("threads={}", options.threads));
  if (options.allowTf32)
    chosen.emplace_back("tf32");
  return RecordKey{digest, textOf(symbols), target.str(), llvm::join(chosen, " "),
                   std::move(generator)};
}

bool haveOneChip(const Target &a, const Target &b) {
  return a.nvidia != nullptr && b.nvidia != nullptr ? a.nvidia->sm == b.nvidia->sm : a == b;
}

bool Tunings::mayExist() {
  std::error_code unknown;
  return std::filesystem::exists(Records::standardPath(), unknown);
}

Tunings Tunings::find(std::span<const std::string> digests, const CompileOptions &options) {
  Tunings tunings;
  const Status status = tunings.read(digests, options);
  if (!status)
    warnOfUnusedRecords(status.error());
  return status ? tunings : Tunings();
}

Status Tunings::read(std::span<const std::string> digests, const CompileOptions &options) {
  TW_TRY(const Records records, Records::open(Records::standardPath(), Records::Access::Read));
  std::map<std::string, RecordKey> keys; // by target. Asking for its tools' versions takes time.
  for (const std::string &digest : std::set(digests.begin(), digests.end())) {
    TW_TRY(const std::vector<Winner> winners, records.winnersOf(digest));
    for (const Winner &winner : winners) {
      const auto target = std::ranges::find(options.targets, winner.key.target, &Target::str);
      if (target == options.targets.end())
        continue;
      if (!keys.contains(winner.key.target)) {
        TW_TRY(keys[winner.key.target], recordKeyOf("", {}, *target, options));
      }
      const RecordKey &wanted = keys[winner.key.target];
      if (winner.key.options != wanted.options || winner.key.generator != wanted.generator)
        continue;
      TW_TRY(SymbolValues symbols, parseSymbols(winner.key.symbols));
      TW_TRY(ScheduleSet schedules, parseSchedules(winner.schedule, "<record>"));
      found.push_back({winner, *target, std::move(symbols), std::move(schedules[""])});
    }
  }
  return {};
}

std::string Tunings::str() const {
  std::string text;
  for (const Found &it : found)
    text += fmt::format("{} {} {} {} {} {}", it.winner.key.kernel, it.winner.key.symbols,
                        it.winner.key.target, it.winner.beatsDefault(), rivalOf(it) != nullptr,
                        it.winner.schedule);
  return text;
}

const Tunings::Found *Tunings::rivalOf(const Found &own) const {
  // A device prefers the variant for cuda, so only that one takes guests.
  if (own.target.backend != BackendKind::Cuda)
    return nullptr;
  const auto rival = llvm::find_if(found, [&](const Found &it) {
    return it.target.backend == BackendKind::CuTile && haveOneChip(it.target, own.target) &&
           it.winner.key.kernel == own.winner.key.kernel && it.symbols == own.symbols &&
           it.winner.seconds < kClearlyFaster * own.winner.seconds;
  });
  return rival == found.end() ? nullptr : &*rival;
}

std::optional<Target> Tunings::guestOf(const Target &target) const {
  for (const Found &own : found)
    if (const Found *rival = own.target == target ? rivalOf(own) : nullptr)
      return rival->target;
  return std::nullopt;
}

TunedChoices Tunings::choicesFor(ModuleOp outlined, const Target &target,
                                 const Backend *guest) const {
  TunedChoices choices;
  if (empty())
    return choices;
  const std::optional<Target> guestTarget = guest != nullptr ? guestOf(target) : std::nullopt;
  for (func::FuncOp kernel : kernel::kernelsOf(outlined)) {
    const std::string digest = digestOf(kernel);
    for (const Found &own : found) {
      if (own.target != target || own.winner.key.kernel != digest ||
          !llvm::equal(llvm::make_first_range(own.symbols), kernel::symbolsOf(kernel)))
        continue;
      if (const Found *rival = rivalOf(own); rival != nullptr && rival->target == guestTarget)
        choices[kernel.getName().str()].push_back({own.symbols, rival->schedule, guest});
      else if (own.winner.beatsDefault() || !own.symbols.empty()) // It was timed with fixed sizes.
        choices[kernel.getName().str()].push_back({own.symbols, own.schedule});
    }
  }
  return choices;
}

void warnOfUnusedRecords(const Error &cause) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::string warning = fmt::format("{}: warning: compiling without tuned schedules: {}\n",
                                          Records::standardPath().string(), cause.message);
  if (const std::scoped_lock lock(mutex); said.insert(warning).second)
    std::fputs(warning.c_str(), stderr);
}

} // namespace tw
