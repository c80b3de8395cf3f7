// The mock's HIPRTC compiles one kernel for the host, whose threads then run one after the other.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace mock {

class HostCode {
public:
  /// `image` is what hiprtcGetCode gave.
  explicit HostCode(std::string_view image);
  HostCode(const HostCode &) = delete;
  ~HostCode();

  void launch(unsigned blocks, unsigned threads, void **parameters) const;

private:
  int file;
  void *library;
};

} // namespace mock
