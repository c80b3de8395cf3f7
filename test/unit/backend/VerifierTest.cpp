#include "backend/TargetVerifier.h"

#include "support/Files.h"

#include <gmock/gmock.h>

#include <set>

namespace tw {
namespace {

using testing::IsEmpty;

/// The ops with names that start with `prefix`, which MLIR declares and `verifier` does not know.
std::set<std::string> missingOps(const TargetVerifier &verifier, std::string_view dialect,
                                 std::string_view prefix) {
  const std::string header = readFile(fmt::format("{}/{}Ops.h.inc", TW_DIALECTS, dialect)).value();
  const std::string start = fmt::format("StringLiteral(\"{}", prefix);
  EXPECT_TRUE(header.find(start) != std::string::npos) << prefix;
  std::set<std::string> missing;
  for (size_t at = 0; (at = header.find(start, at)) != std::string::npos;) {
    at = header.find('"', at) + 1;
    if (std::string name = header.substr(at, header.find('"', at) - at); !verifier.knows(name))
      missing.insert(std::move(name));
  }
  return missing;
}

TEST(Verifier, HasAnEntryForEveryNvvmOp) {
  EXPECT_THAT(missingOps(*nvidia::createVerifier(), "NVVM", "nvvm."), IsEmpty());
  EXPECT_FALSE(nvidia::createVerifier()->knows("nvvm.tcgen06.alloc"));
}

TEST(Verifier, HasAnEntryForEveryMatrixOpOfAmdAndIntel) {
  for (const char *prefix : {"rocdl.mfma", "rocdl.smfmac", "rocdl.wmma"})
    EXPECT_THAT(missingOps(*amd::createVerifier(), "ROCDL", prefix), IsEmpty());
  EXPECT_THAT(missingOps(*intel::createVerifier(), "XeVM", "xevm.mma"), IsEmpty());
}

} // namespace
} // namespace tw
