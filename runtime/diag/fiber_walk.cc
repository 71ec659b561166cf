#include "runtime/diag/fiber_walk.h"

#include <memory>
#include <unordered_set>
#include <vector>

#include <weft/sync.h>

#include "runtime/base/section.h"
#include "runtime/context/request_scope.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

// Lists are walked from the back, so that items added meanwhile cannot prolong a pass.
class FiberWalk::Pass {
 public:
  Pass(Depth depth, const std::function<void(const FiberSnapshot&)>& visit) : depth_(depth), visit_(visit) {}

  // A handler's fiber owns its request's scope, and is also a member of one of its server's scopes. It must
  // be reported once, with its request, so handlers are visited first. One pass is enough for orphans,
  // because a member of a server's scope is never an orphan.
  void cover(Scope& root) {
    if (depth_ == Depth::kOrphans) return for_each_scope(root, &Pass::cover_both);
    for_each_scope(root, &Pass::cover_handler);
    if (depth_ != Depth::kHandlers) for_each_scope(root, &Pass::cover_members);
  }

 private:
  static constexpr std::size_t kBatch = 32;

  struct Unpin {
    void operator()(Scope* scope) const noexcept { scope->free_unless_pinned(); }
  };
  // A pin, not a reference: a reference would keep the user's ContextValues alive past their block, and
  // destroy them here.
  using Pinned = std::unique_ptr<Scope, Unpin>;

  // Unpins children before their parents, because freeing a scope locks its parent.
  struct Path : std::vector<Pinned> {
    ~Path() {
      while (!empty()) pop_back();
    }
  };

  void for_each_scope(Scope& root, void (Pass::*cover_one)(Scope&)) {
    Path path;
    for (Pinned next = child_before(root, nullptr); next || !path.empty();) {
      while (next) {
        path.push_back(std::move(next));
        next = child_before(*path.back(), nullptr);
      }
      const Pinned done = std::move(path.back());
      path.pop_back();
      (this->*cover_one)(*done);
      next = child_before(path.empty() ? root : *path.back(), done.get());
    }
    (this->*cover_one)(root);
  }

  // A pinned scope stays in its parent's list of children, so the walk can continue from it.
  static Pinned child_before(Scope& parent, Scope* child) noexcept {
    const Critical critical{parent.lock_};
    child = child ? child->list_previous : parent.children_.back();
    if (child) child->is_pinned_ = true;
    return Pinned{child};
  }

  // With the request's lock held.
  FiberSnapshot of_request(const RequestScope& request) const noexcept {
    return {{.request = request.name()}, request.id(), request.end_time() <= ended_by_};
  }

  // With the request's lock held. The fiber keeps its timing for as long as it owns the request.
  static std::optional<FiberSnapshot::Handler> of_handler(const RequestScope& request,
                                                          const Fiber& fiber) noexcept {
    const RequestTiming* timing = fiber.timing();
    if (!timing || timing->frozen_at() != kNever) return std::nullopt;
    const SpanContext& span = request.trace().span;
    return {{timing->read(now()), timing->phase(), span ? span.trace_id : TraceId{}, timing->tenant(),
             request.job().memory.peak()}};
  }

  void cover_handler(Scope& scope) {
    if (scope.request() != &scope) return;
    {
      const Critical critical{scope.lock_};
      FiberSnapshot common = of_request(*scope.request());
      if (!scope.owner_ || !scope.owner_->fiber() || !is_wanted(common)) return;
      if (depth_ == Depth::kHandlers) common.handler = of_handler(*scope.request(), *scope.owner_->fiber());
      take(*scope.owner_->fiber(), common);
    }
    deliver();
    handlers_.insert(batch_.front().fiber.id);
  }

  void cover_members(Scope& scope) {
    FiberSnapshot common;
    if (RequestScope* request = scope.request()) {
      const Critical critical{request->lock_};
      common = of_request(*request);
    }
    if (!is_wanted(common)) return;
    for (bool is_first = true, has_more = true; has_more; is_first = false) {
      {
        const Critical critical{scope.lock_};
        // A request's own scope may have been used again since.
        if (scope.request() == &scope) common = of_request(*scope.request());
        if (is_first) scope.walk_next_ = scope.members_.back();
        if (!is_wanted(common)) scope.walk_next_ = nullptr;
        while (scope.walk_next_ && taken_ < kBatch) {
          Waiter& member = *std::exchange(scope.walk_next_, scope.walk_next_->list_previous);
          if (member.fiber()) take(*member.fiber(), common);
        }
        has_more = scope.walk_next_ != nullptr;
      }
      deliver();
    }
  }

  void cover_both(Scope& scope) {
    cover_handler(scope);
    cover_members(scope);
  }

  bool is_wanted(const FiberSnapshot& common) const noexcept {
    return depth_ != Depth::kOrphans || common.is_orphan;
  }

  void take(Fiber& fiber, const FiberSnapshot& common) noexcept {
    FiberSnapshot& snapshot = batch_[taken_++] = common;
    snapshot.is_parked = depth_ == Depth::kStacks && fiber.try_take_parked();
    snapshot.fiber = inspect(fiber);
    snapshot.fiber.request = common.fiber.request;
    if (!snapshot.is_parked) return;
    snapshot.is_hibernating = !fiber.stack;
    if (snapshot.is_hibernating && !snapshot.fiber.request) snapshot.fiber.request = fiber.hibernates_for();
    snapshot.parked_at = fiber.parked_at;
    if (fiber.stack) snapshot.stack = CallStack::walk(fiber.stack->parked_frame, fiber.stack->memory);
    if (!fiber.try_park()) fiber.scheduler().ready(fiber, Placement::kLast);
  }

  void deliver() {
    for (const FiberSnapshot& snapshot : std::span{batch_}.first(std::exchange(taken_, 0))) {
      if (!handlers_.contains(snapshot.fiber.id)) visit_(snapshot);
    }
  }

  const Depth depth_;
  const std::function<void(const FiberSnapshot&)>& visit_;
  const TimePoint ended_by_ = now() - RequestScope::kOrphanAge;
  std::vector<FiberSnapshot> batch_{kBatch};
  std::size_t taken_ = 0;
  std::unordered_set<std::uint64_t> handlers_;
};

void FiberWalk::run(Scope& root, Depth depth, const std::function<void(const FiberSnapshot&)>& visit) {
  static Mutex mutex;
  const std::scoped_lock guard{mutex};
  Pass{depth, visit}.cover(root);
}

}  // namespace weft::detail
