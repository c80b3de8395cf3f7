// Arrays and small programs for the tests of the builder, the reference and the math functions.
#pragma once

#include "compiler/Compiler.h"
#include "graph/Builder.h"
#include "runtime/Executable.h"

#include <algorithm>
#include <functional>
#include <stdexcept>

namespace tw::test {

template <typename T>
T must(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error().str());
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

/// Row-major, and at first all zeros.
struct Array {
  ElementType type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::vector<std::byte> bytes;

  Array(ElementType type, std::vector<int64_t> dims)
      : type(type), shape(std::move(dims)), strides(shape.size()) {
    int64_t count = 1;
    for (size_t dim = shape.size(); dim-- > 0; count *= shape[dim])
      strides[dim] = count;
    bytes.resize(count * bytesOf(type));
  }

  template <typename T>
  static Array of(ElementType type, const std::vector<T> &values, std::vector<int64_t> shape = {}) {
    Array array(type, shape.empty() ? std::vector{std::ssize(values)} : std::move(shape));
    std::ranges::copy(values, array.as<T>().begin());
    return array;
  }

  template <typename T>
  std::span<T> as() {
    return {reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <typename T>
  std::vector<T> values() {
    return {as<T>().begin(), as<T>().end()};
  }
  ArrayView view() { return {bytes.data(), type, shape, strides}; }
};

inline std::vector<ArrayView> viewsOf(std::vector<Array> &arrays) {
  std::vector<ArrayView> views;
  views.reserve(arrays.size());
  for (Array &array : arrays)
    views.push_back(array.view());
  return views;
}

using Values = const std::vector<graph::Value> &;
using Formula = std::function<Result<graph::Value>(graph::Builder &, Values)>;

inline Formula function(std::string_view name) {
  return [name](graph::Builder &builder, Values x) { return builder.elementwise(name, x); };
}

/// A program whose arguments have the types and shapes of `inputs`.
inline graph::Program programFor(const std::vector<Array> &inputs, const Formula &formula) {
  graph::Builder builder("test");
  std::vector<graph::Value> arguments;
  arguments.reserve(inputs.size());
  for (const Array &input : inputs)
    arguments.push_back(
        must(builder.argument({.name = fmt::format("x{}", arguments.size()),
                               .type = input.type,
                               .shape = {input.shape.begin(), input.shape.end()}})));
  must(builder.result(must(formula(builder, arguments))));
  return must(std::move(builder).finish());
}

/// For a program of fixed sizes.
inline Array resultFor(const graph::Program &program) {
  const Parameter &result = program.signature.results.at(0);
  std::vector<int64_t> shape;
  shape.reserve(result.shape.size());
  for (const SizeExpr &size : result.shape)
    shape.push_back(*size.constant());
  return {result.type, shape};
}

inline runtime::Module compileFor(const Target &target, const graph::Program &program) {
  return must(compile({&program, 1}, {.targets = {target}, .useCache = false}));
}

inline std::unique_ptr<runtime::Executable> loadOn(std::string_view device,
                                                   const graph::Program &program) {
  const Target target = must(runtime::resolveTarget("", device));
  const auto module = compileFor(target, program);
  return must(runtime::Executable::load(*must(module.function()), device));
}

} // namespace tw::test
