// Where an array of DLPack's is.
#pragma once

#include "support/Error.h"

#include <dlpack/dlpack.h>

#include <optional>

namespace tw::runtime {

struct Place {
  DLDeviceType kind = kDLCPU; // or kDLCUDA, or kDLROCM
  int ordinal = 0;

  /// Nothing for memory that no device of ours can use.
  static std::optional<Place> of(DLDevice device) {
    switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost:
      return Place();
    case kDLCUDA:
    case kDLCUDAManaged:
      return Place{kDLCUDA, device.device_id};
    case kDLROCM:
      return Place{kDLROCM, device.device_id};
    default:
      return std::nullopt;
    }
  }

  bool isHost() const { return kind == kDLCPU; }
  /// "the host", or the device's: "hip:1".
  std::string name() const {
    return isHost() ? "the host" : fmt::format("{}:{}", kind == kDLCUDA ? "cuda" : "hip", ordinal);
  }
  bool operator==(const Place &) const = default;
};

} // namespace tw::runtime
