// The arguments of one call, flattened: its operands, and a key that two calls share only if the
// same plan serves both.
//
//   f(x, (0.5, 3), mode="a")    operands: x, 0.5
//                               key:      x's library, type, device, alignment, shape and strides;
//                                         a tuple of 2; a float; 3; "mode"; "a"
//
// tilewright._tree walks arguments in the same order.
#pragma once

#include "Arrays.h"

namespace tw::python {

class Call {
public:
  Call();

  void add(nb::handle value, int depth = 0);
  /// A value that the function is specialized on.
  void addStatic(nb::handle value);
  uint64_t hash() const;

  Arena arena;
  std::pmr::vector<int64_t> key{&arena};
  /// The values of which the key holds only a hash.
  std::pmr::vector<nb::object> statics{&arena};
  /// Arrays and floats, and the objects that they were read from.
  std::pmr::vector<Array> operands{&arena};
  std::pmr::vector<nb::object> objects{&arena};

private:
  void addArray(nb::handle object, Array &&array, const void *library);
  void addContainer(nb::handle value, int depth);
};

} // namespace tw::python
