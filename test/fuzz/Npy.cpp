#include "cli/Npy.h"

#include "Fuzzer.h"

#include <sys/mman.h>
#include <unistd.h>

void tw::fuzz(std::string_view input) {
  const int file = memfd_create("input.npy", 0);
  expect(write(file, input.data(), input.size()) == std::ssize(input), "the input is written");
  const Result<cli::HostArray> array = cli::readNpy(fmt::format("/proc/self/fd/{}", file));
  close(file);
  if (isAccepted(array))
    expect(array->bytes().size() < input.size(), "the elements came from the file");
}
