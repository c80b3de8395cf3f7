// For comparing our declarations of a vendor's API with its header.
#pragma once

#include <gtest/gtest.h>

#include <type_traits>

namespace tw::test {

/// Our name for one of a vendor's types.
template <typename T>
struct Ours : std::type_identity<T> {};
template <typename T>
struct Ours<T *> : std::type_identity<typename Ours<T>::type *> {};
template <typename T>
struct Ours<const T> : std::type_identity<const typename Ours<T>::type> {};
template <typename R, typename... Arguments>
struct Ours<R(Arguments...)>
    : std::type_identity<typename Ours<R>::type(typename Ours<Arguments>::type...)> {};

#define TW_SAME(theirs, ours)                                                                      \
  template <>                                                                                      \
  struct Ours<theirs> : std::type_identity<ours> {};                                               \
  static_assert(sizeof(theirs) == sizeof(ours))

#define TW_EXPECT_SAME_TYPE(member, function)                                                      \
  EXPECT_TRUE((std::is_same_v<decltype(member), Ours<decltype(&(function))>::type>)) << #function

} // namespace tw::test
