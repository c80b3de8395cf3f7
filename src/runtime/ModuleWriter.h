// Writes .twm files. The compiler fills in the FlatBuffers objects of ModuleFormat.fbs, with every
// size as SizeExpr::str() and every target as Target::str().
#pragma once

#include "runtime/Module.h"
#include "runtime/ModuleFormat_generated.h"
#include "runtime/ModuleStorage.h"

#include <memory>
#include <string>

namespace tw::runtime {

/// Of the modules that this build writes and reads. No release wrote an earlier one. When it is
/// raised, those from 4 on must keep opening.
inline constexpr uint32_t kModuleVersion = 4;

std::unique_ptr<format::GuardT> toFormat(const Guard &guard);
std::unique_ptr<format::TensorMapT> toFormat(const TensorMap &map);
std::unique_ptr<format::SignatureT> toFormat(const Signature &signature);

/// The head of a .twm, which is all of one without data. Sets the version and adds the checksum.
Result<std::string> writeModule(format::ModuleT module);
Result<Module> moduleOf(format::ModuleT tables, ModuleData data = {});

} // namespace tw::runtime
