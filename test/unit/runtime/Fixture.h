// Modules made by hand, around one kernel that exists for the CPU, in PTX and for the mock HIP:
//
//   scale(from, to, factor, bias, columns, fromRow, fromColumn, toRow, toColumn)
//
// Program r sets to[r, c] = from[r, c] * factor + *bias for each column c.
#pragma once

#include "runtime/Executable.h"
#include "runtime/ModuleWriter.h"

#include <gmock/gmock.h>

#include <array>

namespace tw::test {

inline constexpr float kBias = 0.5F;
inline const SizeExpr kRows = SizeExpr::symbol(0);
inline const SizeExpr kColumns = SizeExpr::symbol(1);

/// `f(x, factor) -> y`, on row-major matrices of any size.
Signature scaleSignature();

/// Each result is computed from x by one launch, or by two that go through the workspace and so
/// apply the kernel twice.
std::unique_ptr<format::VariantT> scaleVariant(const Signature &signature, std::string_view target,
                                               bool twice = false);
format::ModuleT scaleModule(const Signature &signature, std::string_view target,
                            bool twice = false);
/// The same, but it fails with "refused" unless the first element of the result is 0.
format::ModuleT refusingModule(std::string_view target);
std::vector<uint8_t> readKernels(const char *path);

Result<runtime::Module> roundTrip(format::ModuleT module);
Result<std::unique_ptr<runtime::Executable>> load(format::ModuleT module, std::string_view device);

/// A matrix somewhere in a buffer.
struct Matrix {
  float *data;
  std::array<int64_t, 2> shape;
  std::array<int64_t, 2> strides{shape[1], 1};

  operator ArrayView() const { return {data, ElementType::F32, shape, strides}; }
  /// In row-major order.
  std::vector<float> values() const;
};

/// 0, 1, 2, ..., aligned to 16 bytes.
std::vector<float> ramp(size_t count);
std::vector<float> scaled(std::vector<float> values, float factor);
Status callScale(const runtime::Executable &function, const Matrix &x, double factor,
                 const std::vector<Matrix> &results, const runtime::CallOptions &options = {});

/// "ok", or the error's text.
template <typename T>
std::string outcome(const Result<T> &result) {
  return result ? "ok" : result.error().str();
}

} // namespace tw::test
