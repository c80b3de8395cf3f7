// What the parts of the C API share.
#pragma once

#include "runtime/Dlpack.h"
#include "runtime/Executable.h"
#include "support/OutOfMemory.h"
#include "tilewright/runtime.h"

#include <deque>

struct TwFunction {
  std::unique_ptr<tw::runtime::Executable> executable;
  std::vector<TwParameter> arguments;
  std::vector<TwParameter> results;
  std::deque<std::vector<int64_t>> shapes; // that the parameters point into
};

namespace tw::capi {

/// Keeps the message for tw_last_error.
TwStatus remember(std::string message, ErrorKind kind);

/// Runs `body` if `pointersAreSet`, and turns each way of failing into a status and a message.
template <typename Body>
TwStatus guarded(bool pointersAreSet, Body body) noexcept {
  try {
    const Status status = pointersAreSet ? body() : fail(ErrorKind::Input, "a pointer is NULL");
    return status ? TW_OK : remember(status.error().str(), status.error().kind);
  } catch (const std::bad_alloc &) {
    return remember(std::string(kOutOfMemory), ErrorKind::Device);
  } catch (const std::exception &exception) {
    return remember(exception.what(), ErrorKind::Internal);
  }
}

/// Views of a call's DLTensors. An ordinary call's fit on the stack.
class Views {
public:
  Result<std::span<const ArrayView>> of(const DLTensor *tensors, size_t count) {
    if (tensors == nullptr && count != 0)
      return fail(ErrorKind::Input, "a list of arrays is NULL");
    ArrayView *const views = allocator.allocate_object<ArrayView>(count);
    for (size_t index = 0; index < count; ++index) {
      const DLTensor &tensor = tensors[index];
      if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
        return fail(ErrorKind::Input, "an array has no shape");
      const auto type = runtime::fromDlpack(tensor.dtype);
      if (!type)
        return fail(ErrorKind::Type, "an array has the unknown type (code {}, {} bits, {} lanes)",
                    tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
      const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
      const int64_t *strides = tensor.strides != nullptr ? tensor.strides : rowMajor(shape);
      new (views + index) ArrayView{static_cast<std::byte *>(tensor.data) + tensor.byte_offset,
                                    *type,
                                    shape,
                                    {strides, shape.size()}};
    }
    return std::span<const ArrayView>(views, count);
  }

private:
  const int64_t *rowMajor(std::span<const int64_t> shape) {
    auto *const strides = allocator.allocate_object<int64_t>(shape.size());
    int64_t stride = 1;
    for (size_t dim = shape.size(); dim-- > 0; stride *= shape[dim])
      strides[dim] = stride;
    return strides;
  }

  std::array<std::byte, 2048> room;
  std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};
  std::pmr::polymorphic_allocator<> allocator{&arena};
};

/// Whether the arrays are on the function's GPU, given that they must all be there or on the host.
Result<bool> areOnDevice(const TwFunction &function, std::span<const DLTensor> arguments,
                         std::span<const DLTensor> results);

} // namespace tw::capi
