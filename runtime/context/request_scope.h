#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "runtime/account/cpu_account.h"
#include "runtime/account/job.h"
#include "runtime/account/request_id.h"
#include "runtime/base/section.h"
#include "runtime/base/span_context.h"
#include "runtime/context/scope.h"

namespace weft::detail {

/// What becomes of a request whose client has left.
enum class OnHangUp : std::uint8_t {
  kIgnore,
  kCancel,
  kLetFinish,  ///< It is cancelled only after kTimeToFinish.
};

/// How long work that a client has asked for goes on without that client.
inline constexpr Duration kTimeToFinish = 30s;

/// Whoever can still answer a request of which one fiber has crashed, and will never run again.
class CrashListener {
 public:
  /// It is called on a fiber of its own.
  virtual void on_crash() noexcept = 0;

 protected:
  ~CrashListener() = default;
};

/// The context of a unit of work that a long-lived fiber serves, such as an HTTP request.
///
/// The scope stays in the tree between requests. If nothing else refers to it, the next request reuses it
/// with no allocation and no contended lock.
class RequestScope final : public Scope {
 public:
  /// A fiber that outlives its request by this much is an orphan.
  static constexpr Duration kOrphanAge = 1s;

  static Owned<RequestScope> make(Scope& parent);

  bool is_reusable() const noexcept { return !is_shared() && !stop_source_.stop_possible(); }

  /// Makes it the context of the calling fiber. It must be reusable.
  void begin(Waiter& self, CpuAccount& account, TimePoint deadline, std::string_view given_id = {},
             OnHangUp on_hang_up = OnHangUp::kIgnore) noexcept;
  /// Removes the deadline that begin() gave from this scope and its descendants, unless the scope has ended.
  /// Descendants keep their own deadlines.
  void lift_deadline() noexcept;
  /// Notes that the client has left. Any thread may call it, and so may runtime code.
  void hang_up() noexcept;
  /// It also applies to a hang-up that has come already.
  void set_on_hang_up(OnHangUp action) noexcept;
  OnHangUp on_hang_up() const noexcept { return on_hang_up_.load(); }
  bool has_hung_up() const noexcept { return hung_up_at_.load() != kNever; }
  /// Cancels what the request started, and destroys the fiber's FiberLocals.
  void finish(Waiter& self) noexcept {
    finish(self, [] {});
  }
  /// The same, and calls `also` as runtime code before it cancels.
  template <class Also>
  void finish(Waiter& self, Also also) noexcept {
    end_task(self);
    const RuntimeSection section;
    also();
    self.scope = parent_;
    disown();
    if (is_shared()) end(Cause::kRequestDone);
  }

  bool has_parent_ended() const noexcept { return parent_->has_ended(); }

  /// Whether fibers that it started, other than detached ones, are still alive.
  bool has_children() const noexcept { return children_.load(std::memory_order_acquire) > 0; }
  /// Waits for those fibers, even if the caller is cancelled. False at the deadline.
  bool join_children(TimePoint deadline) noexcept;

  /// Its workload is null until Job::begin().
  Job& job() noexcept { return job_; }
  const Job& job() const noexcept { return job_; }
  /// Whether that is the request's own fiber, and not a helper.
  bool is_served_by(const Waiter& waiter) noexcept {
    const Critical critical{lock_};
    return owner_ == &waiter;
  }

  /// Null before the first request.
  CpuAccount* account() const noexcept { return job_.account.load(std::memory_order_acquire); }
  const char* name() const noexcept { return account() ? account()->name() : ""; }
  /// For its own fibers, or under its lock.
  const RequestId& id() const noexcept { return id_; }
  /// For its own fibers. Under its lock, anyone may read the span.
  const TraceContext& trace() const noexcept { return trace_; }
  /// Call it after begin(), before any helper starts. Throws std::bad_alloc.
  void set_trace(const SpanContext& span, std::string_view state);
  /// When it was cancelled or finished, or else its deadline.
  TimePoint end_time() const noexcept { return end_time_.load(std::memory_order_relaxed); }

  // The request's own fiber sets these two before any helper exists.
  KeepThread keep_thread = KeepThread::kIfNeeded;
  /// It lives for as long as any fiber of the request that is not detached.
  CrashListener* crash_listener = nullptr;

 private:
  friend Scope;
  friend struct DebuggerMap;

  explicit RequestScope(Scope& parent) noexcept;
  ~RequestScope() override = default;

  void add_child() noexcept { children_.fetch_add(1, std::memory_order_relaxed); }
  void remove_child() noexcept;
  void note_end() noexcept;
  /// kNever unless its client has left and it may finish.
  TimePoint time_to_finish_by() const noexcept;
  /// Gives it the deadline that `choose()` returns under its lock, and brings its descendants up to date.
  template <class Choose>
  void move_deadline(Choose choose) noexcept;

  std::atomic<TimePoint> end_time_{kNever};
  // Whoever stores one of these two then reads the other, so sequential consistency lets one see both.
  std::atomic<TimePoint> hung_up_at_{kNever};
  std::atomic<OnHangUp> on_hang_up_{OnHangUp::kIgnore};
  std::atomic<std::size_t> children_{0};
  Waiter* joiner_ = nullptr;
  Job job_;
  RequestId id_ = RequestId::fresh();
  TraceContext trace_;
};

/// The id of the request that the caller's context serves or was detached from. Empty if there is none.
std::string current_request_id();

}  // namespace weft::detail
