#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>

#include <weft/detail/list.h>
#include <weft/sync.h>

#include "runtime/ext/actor.h"

namespace weft::detail::http2 {

/// What a stream asks of its connection's fiber. Several may be pending at once.
enum Command : std::uint8_t {
  kRead = 1,        ///< A fiber waits for more of the body.
  kWrite = 2,       ///< A part of the response is ready. Its writer waits, or has left a copy.
  kAbort = 4,       ///< That fiber was interrupted, and waits until its bytes are no longer in use.
  kDeadline = 8,    ///< The request has a deadline, at which the connection may have to send a 504.
  kAbandoned = 16,  ///< The handler goes on although its client has left.
  kCrashed = 32,    ///< One of its fibers has crashed, so kDone may never come.
  kDone = 64,       ///< The handler has returned. Nothing follows.
};

/// Carries commands from a connection's streams, on any processor, to its fiber.
class Mailbox {
 public:
  struct Sender : ListNode<Sender> {
    unsigned commands = 0;
  };
  struct Message {
    Sender* sender = nullptr;
    unsigned commands = 0;
  };

  explicit Mailbox(Actor& owner) noexcept : owner_(owner) {}

  /// It also guards all else that the two sides share.
  Mutex& mutex() noexcept { return mutex_; }

  /// With the mutex held. The owner runs behind the other streams of its last read, so that their responses
  /// share a write.
  void post(Sender& sender, Command command) noexcept {
    sender.commands |= command;
    if (senders_.contains(sender)) return;
    senders_.push_back(sender);
    if (has_mail_.load(std::memory_order_relaxed)) return;
    has_mail_.store(true, std::memory_order_relaxed);
    owner_.post();
  }

  /// For the owner, which must call it until there is no sender.
  Message take() noexcept {
    if (!has_mail_.load(std::memory_order_relaxed)) return {};  // Actor::post() makes it visible.
    const std::scoped_lock guard{mutex_};
    Sender* sender = senders_.pop_front();
    has_mail_.store(!senders_.empty(), std::memory_order_relaxed);
    return {sender, std::exchange(sender->commands, 0)};
  }

 private:
  Actor& owner_;
  Mutex mutex_;
  std::atomic<bool> has_mail_{false};
  List<Sender> senders_;
};

}  // namespace weft::detail::http2
