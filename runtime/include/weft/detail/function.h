// Type erasure for callables, so that the public templates stay thin.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

namespace weft::detail {

/// The test of a user's callable. A template leaves out the call if this fails, so that it is the only error.
template <class Fn>
consteval bool takes_no_arguments() {
  static_assert(std::invocable<Fn&>, "Pass a function that takes no arguments: capture what it needs.");
  return std::invocable<Fn&>;
}

/// What std::thread would pass on to its function. A deleted overload takes it, and says what to do.
template <class T>
concept Argument = !std::invocable<T&> && !std::same_as<T, std::source_location>;

/// Borrows a callable for the length of one call.
class FunctionRef {
 public:
  template <class Fn>
    requires(!std::is_same_v<std::remove_cvref_t<Fn>, FunctionRef>)
  FunctionRef(Fn&& fn) noexcept
      : target_(const_cast<std::remove_cvref_t<Fn>*>(std::addressof(fn))),
        call_([]([[maybe_unused]] void* target) {
          if constexpr (takes_no_arguments<Fn>()) (*static_cast<std::remove_reference_t<Fn>*>(target))();
        }) {}

  void operator()() const { call_(target_); }

 private:
  void* target_;
  void (*call_)(void*);
};

/// A callable on its way into a fiber, which stores it in its own allocation.
struct Closure {
  struct Type {
    std::size_t size;
    std::size_t alignment;
    void (*move)(void* to, void* from);
    void (*call)(void*);
    void (*destroy)(void*) noexcept;
  };

  // Not a lambda, so that its symbol names the callable in a stack.
  template <class Fn>
  static void call(void* fn) {
    (*static_cast<Fn*>(fn))();
  }

  template <class Fn>
  static constexpr Type kTypeOf{sizeof(Fn), alignof(Fn),
                                [](void* to, void* from) { new (to) Fn(std::move(*static_cast<Fn*>(from))); },
                                call<Fn>, [](void* fn) noexcept { static_cast<Fn*>(fn)->~Fn(); }};

  template <class Fn>
  static Closure of(Fn& fn) noexcept {
    if constexpr (takes_no_arguments<Fn>()) return {&kTypeOf<Fn>, std::addressof(fn)};
    return {};
  }

  const Type* type;
  void* source;
};

/// What a callable returns, by value. It is void for one that cannot be called, which Result then refuses.
template <class Fn>
using ResultOf = std::remove_cvref_t<typename std::conditional_t<std::invocable<Fn&>, std::invoke_result<Fn&>,
                                                                 std::type_identity<void>>::type>;

/// Carries a result from the fiber or thread that made it to the one that wants it.
template <class T>
class Result {
 public:
  template <class Fn>
  void store(Fn& fn) {
    value_.emplace(fn());
  }
  T take() { return std::move(*value_); }

 private:
  std::optional<T> value_;
};

template <>
class Result<void> {
 public:
  template <class Fn>
  void store(Fn& fn) {
    if constexpr (takes_no_arguments<Fn>()) fn();
  }
  void take() {}
};

/// Its address identifies a type, without RTTI.
template <class T>
inline constexpr char kTypeKey = 0;

}  // namespace weft::detail
