// The order of a schedule's keys is the order of its loops, and MLIR sorts every dictionary. So
// each schedule is cut from the text before MLIR sees it, and leaves its number behind:
//
//   loop.schedule = {"n", "m"}      becomes      loop.schedule = 0
#pragma once

#include "schedule/Description.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace tw::frontend {

inline constexpr llvm::StringLiteral kScheduleKey = "loop.schedule";

/// Everything else in `text` keeps its line and column.
Result<std::vector<Entry>> cutSchedules(std::string &text, const std::string &fileName);
/// Puts them back into what MLIR has printed.
std::string pasteSchedules(llvm::StringRef printed, llvm::ArrayRef<Entry> schedules);

} // namespace tw::frontend
