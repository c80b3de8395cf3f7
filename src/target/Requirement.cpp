#include "target/Requirement.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tw {
namespace {

constexpr auto kPtxVersions = std::to_array<PtxVersion>(
    {{40, "6.0"},  {41, "6.5"},  {42, "7.0"},  {43, "7.5"},  {50, "8.0"},  {60, "9.0"},
     {61, "9.1"},  {62, "9.2"},  {63, "10.0"}, {64, "10.1"}, {65, "10.2"}, {70, "11.0"},
     {71, "11.1"}, {72, "11.2"}, {73, "11.3"}, {74, "11.4"}, {75, "11.5"}, {76, "11.6"},
     {77, "11.7"}, {78, "11.8"}, {80, "12.0"}, {81, "12.1"}, {82, "12.2"}, {83, "12.3"},
     {84, "12.4"}, {85, "12.5"}, {86, "12.7"}, {87, "12.8"}, {88, "12.9"}, {90, "13.0"}});

/// "sm_100a, sm_103a or sm_110a"
std::string listChips(std::span<const int> sms, std::string_view suffix) {
  sms = {sms.begin(), std::ranges::find(sms, 0)};
  std::string text;
  for (const int &sm : sms)
    text += fmt::format("{}sm_{}{}",
                        text.empty()         ? ""
                        : &sm == &sms.back() ? " or "
                                             : ", ",
                        sm, suffix);
  return text;
}

} // namespace

bool Requirement::allows(const NvidiaChip &chip) const {
  const auto has = [](const auto &sms, int wanted) { return std::ranges::count(sms, wanted) > 0; };
  if (chip.sm < sm)
    return false;
  if (exact[0] == 0 && families[0] == 0)
    return true;
  return (chip.reach == NvidiaChip::Reach::Exact && has(exact, underCurrentName(chip).sm)) ||
         (chip.reach != NvidiaChip::Reach::Later && has(families, chip.family()));
}

int Requirement::ptxOn(const NvidiaChip &chip) const {
  return std::max(ptx, chip.sm == sm ? ptxOnLeastSm : 0);
}

std::string Requirement::describeChips() const {
  std::vector<std::string> ways;
  if (exact[0] != 0)
    ways.push_back(listChips(exact, "a"));
  if (families[0] != 0)
    ways.push_back(
        fmt::format("an 'a' or 'f' target in the family of {}", listChips(families, "")));
  if (sm != 0)
    ways.push_back(fmt::format("{}sm_{} or later", ways.empty() ? "" : "and ", sm));
  return fmt::to_string(fmt::join(ways, sm != 0 ? ", " : ", or "));
}

std::span<const PtxVersion> ptxVersions() { return kPtxVersions; }

std::string dottedVersion(int ptxVersion) {
  return fmt::format("{}.{}", ptxVersion / 10, ptxVersion % 10);
}

std::string cudaNeededBy(std::string_view ptx) {
  for (const auto &[number, cuda] : kPtxVersions)
    if (ptx.find(".version " + dottedVersion(number)) != std::string_view::npos)
      return fmt::format("PTX {} needs CUDA {} or later", dottedVersion(number), cuda);
  return "this version of PTX needs a later CUDA";
}

} // namespace tw
