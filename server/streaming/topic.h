#pragma once

#include <atomic>
#include <cstdint>
#include <forward_list>
#include <memory>

#include <weft/detail/list.h>
#include <weft/http/broadcast.h>
#include <weft/sync.h>

#include "server/streaming/backlog.h"

namespace weft::detail {

/// One published message, in the form that each kind of stream takes.
struct Publication {
  const SharedFrame& as(StreamKind kind) const noexcept {
    return kind == StreamKind::kWebSocket ? for_websockets : for_event_streams;
  }

  SharedFrame for_websockets;
  SharedFrame for_event_streams;
};

/// A stream, as a Topic sees it. Any thread may call both, and neither waits for the client.
class Subscriber {
 public:
  /// Adds to the stream's backlog, but does not wake the stream.
  virtual Queued enqueue(const Publication& publication) noexcept = 0;
  /// Has the backlog written, if there is one.
  virtual void wake() noexcept = 0;

 protected:
  ~Subscriber() = default;
};

/// The inside of an http::Broadcast: its subscribers. Thread-safe.
///
/// Waking every subscriber of a large topic at once would fill the run queues, and each request would wait
/// behind all those writes. So a fiber wakes a few at a time, and goes to the back of the queue in between.
/// Idle processors take that fiber and those that it woke. Messages that are published meanwhile share a
/// write.
class Topic : public std::enable_shared_from_this<Topic> {
 public:
  /// A stream's place in one topic, or in none.
  class Subscription : public ListNode<Subscription> {
   public:
    Subscription() noexcept = default;
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription() { leave(); }

    /// It must be vacant.
    void join(const http::Broadcast& broadcast, Subscriber& subscriber) noexcept;
    void leave() noexcept;

    bool is_vacant() const noexcept { return topic_ == nullptr; }
    bool is_to(const http::Broadcast& broadcast) const noexcept { return topic_ == broadcast.topic_.get(); }

   private:
    friend Topic;

    Topic* topic_ = nullptr;
    Subscriber* subscriber_ = nullptr;
  };

  /// Returns how many subscribers it reached.
  std::size_t publish(const Publication& publication);
  std::size_t size() const noexcept { return size_.load(); }
  std::uint64_t dropped() const noexcept { return dropped_.load(); }

 private:
  void wake_in_batches() noexcept;
  // These need `mutex_`.
  void wake_next(std::size_t count) noexcept;
  void start_waker() noexcept;

  Mutex mutex_;  // Guards the next four.
  // The first `unwoken_` may have frames that they have not been woken for. A woken one moves to the back.
  List<Subscription> subscriptions_;
  std::size_t unwoken_ = 0;
  bool has_waker_ = false;
  std::shared_ptr<Topic> self_;  // Set while there are subscribers, so that each needs no reference.
  std::atomic<std::size_t> size_{0};
  std::atomic<std::uint64_t> dropped_{0};
};

/// One stream's subscriptions. Thread-safe. They must be cleared before the subscriber's destruction begins.
class Subscriptions {
 public:
  /// Repeating either does nothing.
  void add(const http::Broadcast& broadcast, Subscriber& subscriber);
  void remove(const http::Broadcast& broadcast) noexcept;
  void clear() noexcept;

 private:
  Mutex& mutex() const noexcept;

  Topic::Subscription first_;  // Most streams have only one, which then needs no allocation.
  std::forward_list<Topic::Subscription> others_;
};

}  // namespace weft::detail
