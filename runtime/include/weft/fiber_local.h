#pragma once

#include <cstdint>

#include <weft/detail/errno.h>

namespace weft {

namespace detail {

struct LocalType {
  void* (*create)();
  void (*destroy)(void*) noexcept;
};

std::uint64_t new_local_key() noexcept;
void* find_or_create_local(std::uint64_t key, const LocalType& type);

}  // namespace detail

/// What `thread_local` is to threads. Each fiber, or plain thread, gets its own value-initialised T at first
/// use. It is destroyed when the fiber ends, and in a handler when the request ends. Children get their own.
template <class T>
class FiberLocal {
 public:
  FiberLocal() noexcept = default;
  FiberLocal(const FiberLocal&) = delete;
  FiberLocal& operator=(const FiberLocal&) = delete;

  /// The caller's T. Its first use throws what T's constructor does.
  T& operator*() const { return *static_cast<T*>(detail::find_or_create_local(key_, kType)); }
  T* operator->() const { return &**this; }

 private:
  static constexpr detail::LocalType kType{[]() -> void* { return new T(); },
                                           [](void* value) noexcept { delete static_cast<T*>(value); }};

  std::uint64_t key_ = detail::new_local_key();
};

}  // namespace weft
