#include "server/streaming/topic.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "server/streaming/striped_mutex.h"

namespace weft::detail {
namespace {

// About half a millisecond of writes, which is the most that a broadcast puts ahead of a request.
constexpr std::size_t kWokenAtOnce = 48;

}  // namespace

void Topic::Subscription::join(const http::Broadcast& broadcast, Subscriber& subscriber) noexcept {
  Topic& topic = *broadcast.topic_;
  const std::scoped_lock guard{topic.mutex_};
  topic_ = &topic;
  subscriber_ = &subscriber;
  topic.subscriptions_.push_back(*this);
  if (topic.size_++ == 0) topic.self_ = broadcast.topic_;
}

void Topic::Subscription::leave() noexcept {
  if (is_vacant()) return;
  Topic& topic = *std::exchange(topic_, nullptr);
  std::shared_ptr<Topic> last;  // It outlives the guard.
  const std::scoped_lock guard{topic.mutex_};
  if (topic.unwoken_ > 0) subscriber_->wake();
  topic.subscriptions_.remove(*this);
  if (--topic.size_ == 0) last = std::move(topic.self_);
  topic.unwoken_ = std::min(topic.unwoken_, topic.size());
}

std::size_t Topic::publish(const Publication& publication) {
  std::size_t reached = 0;
  bool is_any_behind = false;
  {
    const std::scoped_lock guard{mutex_};
    for (Subscription* each = subscriptions_.front(); each; each = List<Subscription>::next(*each)) {
      const Queued queued = each->subscriber_->enqueue(publication);
      if (queued == Queued::kYes || queued == Queued::kButBehind) ++reached;
      if (queued == Queued::kDropped) ++dropped_;
      if (queued != Queued::kButBehind) continue;
      each->subscriber_->wake();
      is_any_behind = true;
    }
    unwoken_ = size();
    if (!has_waker_) unwoken_ <= kWokenAtOnce ? wake_next(unwoken_) : start_waker();
  }
  // In a burst, a subscriber may be behind only because its flusher has not had a chance to run.
  if (is_any_behind) yield_now();
  return reached;
}

void Topic::start_waker() noexcept try {
  ContextHandle::of_runtime().spawn({.daemon = true, .runs_when_starved = true},
                                    [self = self_] { self->wake_in_batches(); });
  has_waker_ = true;
} catch (const std::exception&) {
  wake_next(unwoken_);  // There is no memory, or the caller's runtime is stopping.
}

void Topic::wake_in_batches() noexcept {
  for (;; yield_now()) {
    const std::scoped_lock guard{mutex_};
    wake_next(is_on_reserve_stack() ? unwoken_ : std::min(unwoken_, kWokenAtOnce));
    has_waker_ = unwoken_ > 0;
    if (!has_waker_) return;
  }
}

void Topic::wake_next(std::size_t count) noexcept {
  for (unwoken_ -= count; count > 0; --count) {
    Subscription& next = *subscriptions_.pop_front();
    subscriptions_.push_back(next);
    next.subscriber_->wake();
  }
}

Mutex& Subscriptions::mutex() const noexcept {
  static constinit StripedMutex mutexes;
  return mutexes.of(this);
}

void Subscriptions::add(const http::Broadcast& broadcast, Subscriber& subscriber) {
  const std::scoped_lock guard{mutex()};
  const auto is_same = [&](const Topic::Subscription& each) { return each.is_to(broadcast); };
  if (is_same(first_) || std::ranges::any_of(others_, is_same)) return;
  (first_.is_vacant() ? first_ : others_.emplace_front()).join(broadcast, subscriber);
}

void Subscriptions::remove(const http::Broadcast& broadcast) noexcept {
  const std::scoped_lock guard{mutex()};
  if (first_.is_to(broadcast)) first_.leave();
  others_.remove_if([&](const Topic::Subscription& each) { return each.is_to(broadcast); });
}

void Subscriptions::clear() noexcept {
  const std::scoped_lock guard{mutex()};
  first_.leave();
  others_.clear();
}

}  // namespace weft::detail
