// A bounded pool of costly objects, such as connections.
//
//   weft::Pool<Session> sessions{[] { return std::make_unique<Session>(url); }, {.size = 16}};
//   sessions.acquire()->run("...");
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <source_location>
#include <utility>

#include <weft/tenant.h>
#include <weft/time.h>

namespace weft {

struct PoolOptions {
  /// The most objects that exist at once.
  std::size_t size = 16;
  /// Nobody is refused until one caller has waited this long. Duration::max() refuses nobody.
  Duration max_wait = std::chrono::seconds{5};
};

namespace detail {

class PoolCore;
struct Loan;

using PooledObject = std::unique_ptr<void, void (*)(void*)>;
struct EndLoan {
  void operator()(Loan* loan) const noexcept;
};

std::shared_ptr<PoolCore> make_pool(std::function<PooledObject()> make, const PoolOptions& options);
std::unique_ptr<Loan, EndLoan> borrow(const std::shared_ptr<PoolCore>& pool, std::source_location where);
void* object_of(const Loan* loan) noexcept;
void discard(Loan& loan) noexcept;
void disown(Loan& loan) noexcept;

}  // namespace detail

/// Makes objects as they are needed, and lends each to one caller at a time. Any fiber or thread may use it,
/// and copies refer to the same pool.
///
/// When all are in use, callers wait as requests do for the CPU: in order, but the newest first while callers
/// give up or are refused. Tenants, and routes that name none, get equal shares by their weights.
template <class T>
class Pool {
 public:
  /// One object's use. Destroying the lease gives the object back, also when an exception is thrown. A
  /// request that holds a lease is not paused for memory. A lease may outlive its pool.
  class [[nodiscard]] Lease {
   public:
    /// These abort after discard() or a move.
    T& operator*() const noexcept { return *static_cast<T*>(detail::object_of(loan_.get())); }
    T* operator->() const noexcept { return &**this; }

    /// Destroys the object, for when it is broken or in an unknown state. The pool will make another.
    void discard() noexcept {
      if (loan_) detail::discard(*loan_);
      loan_.reset();
    }
    /// Says that the request no longer holds the lease, before it is moved to a detached fiber.
    void disown() noexcept {
      if (loan_) detail::disown(*loan_);
    }

   private:
    friend Pool;
    explicit Lease(std::unique_ptr<detail::Loan, detail::EndLoan> loan) noexcept : loan_(std::move(loan)) {}

    std::unique_ptr<detail::Loan, detail::EndLoan> loan_;
  };

  /// `make` runs in the context of the caller of acquire(), for several callers at once. It may wait or
  /// throw, and must not return null. Throws std::invalid_argument for a bad option.
  explicit Pool(std::function<std::unique_ptr<T>()> make, const PoolOptions& options = {})
      : core_(detail::make_pool(
            [make = std::move(make)] {
              return detail::PooledObject{make().release(),
                                          [](void* object) { delete static_cast<T*>(object); }};
            },
            options)) {}
  Pool(const Pool&) = default;
  Pool& operator=(const Pool&) = default;

  /// Waits for an object. Throws Overloaded if the caller is refused, and whatever `make` throws.
  Lease acquire(std::source_location where = std::source_location::current()) const {
    return Lease{detail::borrow(core_, where)};
  }

 private:
  std::shared_ptr<detail::PoolCore> core_;
};

}  // namespace weft
