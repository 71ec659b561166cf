#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <source_location>
#include <utility>

#include <weft/sync.h>

#include "runtime/policy/waiting_line.h"
#include "runtime/sched/waiter.h"

namespace weft::detail {

/// Bounds the use of one scarce thing, such as a pool's connections. Thread-safe.
///
/// Callers wait by the rules of a WaitingLine. Each *party* has a line of its own: a named tenant, or else a
/// route. A permit that comes free goes to the party that holds the fewest for its weight.
class Permits {
  struct Party;

 public:
  class Permit {
   public:
    Permit() noexcept = default;
    Permit(Permit&& other) noexcept
        : permits_(std::exchange(other.permits_, nullptr)),
          party_(other.party_),
          has_waited_(other.has_waited_) {}
    Permit& operator=(Permit other) noexcept {
      std::swap(permits_, other.permits_);
      std::swap(party_, other.party_);
      std::swap(has_waited_, other.has_waited_);
      return *this;
    }
    ~Permit() {
      if (permits_) permits_->release(*party_, has_waited_);
    }

    explicit operator bool() const noexcept { return permits_ != nullptr; }

   private:
    friend Permits;
    Permit(Permits& permits, Party& party, bool has_waited) noexcept
        : permits_(&permits), party_(&party), has_waited_(has_waited) {}

    Permits* permits_ = nullptr;
    Party* party_ = nullptr;
    bool has_waited_ = false;
  };

  explicit Permits(std::size_t count) noexcept : free_(count) {}

  /// Gives no permit if none is free.
  Permit try_acquire();
  /// Gives no permit if the caller is refused, or at the deadline. Nobody is refused until one has waited for
  /// `max_wait`. Throws Cancelled.
  Permit acquire(Duration max_wait, std::source_location where, TimePoint deadline = kNever);

 private:
  struct Place : ListNode<Place> {
    enum class State : std::uint8_t { kWaiting, kGranted, kRefused };

    Waiter& waiter;
    TimePoint arrived;
    Duration max_wait;
    std::atomic<State> state{State::kWaiting};
  };

  struct Party {
    const void* key = nullptr;
    double weight = 1;
    std::size_t held = 0;
    std::size_t callers = 0;  // Those in acquire().
    std::uint64_t last_served = 0;
    WaitingLine<Place> line;
  };

  void release(Party& party, bool has_waited) noexcept;

  // These need `mutex_`.
  Party& callers_party();
  void settle(Party& party, Place& place, Place::State state) noexcept;
  void refuse_overdue(Party& party, TimePoint time) noexcept;
  void pass_on(Party& from) noexcept;
  void forget_if_unused(Party& party) noexcept;

  Mutex mutex_;
  std::size_t free_;
  std::size_t waiting_ = 0;
  std::uint64_t grants_ = 0;
  std::map<const void*, Party> parties_;
};

}  // namespace weft::detail
