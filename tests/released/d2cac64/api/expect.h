// The checks are calls, not pointers to functions, so a later version may add overloads and default
// arguments. Most are in functions that never run: they only have to compile and link.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <type_traits>

#define GIVES(Type, ...)                                      \
  static_assert(std::is_same_v<decltype(__VA_ARGS__), Type>); \
  static_cast<void>(__VA_ARGS__)

#define NOEXCEPT_GIVES(Type, ...)       \
  static_assert(noexcept(__VA_ARGS__)); \
  GIVES(Type, __VA_ARGS__)

#define EXPECT(...)                                                        \
  if (!(__VA_ARGS__)) {                                                    \
    std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    std::exit(1);                                                          \
  }
