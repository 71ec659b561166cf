#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "runtime/ext/actor.h"
#include "server/streaming/stream_end.h"
#include "server/streaming/stream_host.h"
#include "server/streaming/topic.h"

namespace weft::detail {

/// What a Sender has of its stream. Thread-safe, and it may outlive the stream.
struct StreamLink {
  /// Never waits for the client. False if the stream has ended.
  bool send(const SharedFrame& frame);

  Mutex mutex;
  Stream* stream = nullptr;  // Null once it is gone.
};

/// The engine of every WebSocket and event stream. A subclass supplies the protocol, and a StreamHost the
/// program's side. An idle stream may be all of a connection's memory, so every member counts a million
/// times.
///
/// An *actor* reads, keeps time and closes. It never waits and runs none of the program's code, so it can
/// always answer a ping or a drain:
///
///   kNew -> kOpen -> kSayingFarewell -> kAwaitingFarewell -> kLingering -> kClosed
///
/// Writers take *turns*. A fiber that calls send() writes for itself. Those that must not wait, such as a
/// broadcast and the actor, add to the *backlog*, and a short-lived fiber, the *flusher*, writes that. Every
/// writer writes the backlog first, so the order is kept.
///
/// Any fiber may end the stream, and the first reason stays.
class Stream : private Subscriber {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // --- For any fiber ---

  /// Writes the two as one message. Throws Cancelled once the stream has ended.
  void send(std::string_view first, std::string_view second = {});
  /// Adds to the backlog. It is written after wake().
  Queued enqueue(const SharedFrame& frame) noexcept;
  void wake() noexcept final;
  void subscribe(const http::Broadcast& broadcast) { subscriptions_.add(broadcast, *this); }
  void unsubscribe(const http::Broadcast& broadcast) noexcept { subscriptions_.remove(broadcast); }
  std::shared_ptr<StreamLink> link();

  /// False if the stream had ended already.
  bool end(StreamEnd reason) noexcept;
  StreamEnd ending() const noexcept { return ending_.load(std::memory_order_acquire); }
  bool has_ended() const noexcept { return ending() != StreamEnd::kNotYet; }
  /// Throws Cancelled if the caller's context ends first.
  void wait_for_end();
  /// Why the stream must end, now that a write or the program's code has been interrupted.
  StreamEnd reason_for_interruption() const noexcept;

  // --- For the host ---

  /// Needs mutex(). Nothing is written before this, and the actor must call advance() after it.
  void start(Actor& actor) noexcept;
  Actor& actor() const noexcept { return *actor_; }
  /// On the actor, after each of its events. False once the stream is closed and no fiber is writing.
  bool advance() noexcept;
  /// As StreamHost::busy_since(). If the program is busy, resume_actor() will cause another advance().
  std::optional<TimePoint> await_program() noexcept;
  /// Needs mutex().
  void resume_actor() noexcept;
  Mutex& mutex() const noexcept;
  /// Call it before destruction begins. Afterwards no broadcast or Sender reaches the stream.
  void retire() noexcept;

 protected:
  /// Until the end of the block, the writer may wait for the client, and the stream's end may interrupt it.
  class Stall {
   public:
    /// Throws Cancelled if it may not.
    explicit Stall(Stream& stream);
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall();

   private:
    Stream& stream_;
    MemoryPermit permit_;
    const bool is_permitted_;
    const Timeout block_;
    const ContextHandle context_ = ContextHandle::of_caller();
  };

  /// Throws std::invalid_argument for a bad setting.
  Stream(StreamHost& host, StreamKind kind, std::size_t max_backlog, Duration keep_alive);
  ~Stream() = default;

  /// A limit on a size is kept in four bytes.
  static std::uint32_t narrow_limit(std::size_t limit) noexcept {
    return static_cast<std::uint32_t>(std::min<std::size_t>(limit, UINT32_MAX));
  }
  /// Needs mutex().
  bool end_locked(StreamEnd reason) noexcept;
  /// For the writer whose turn it is. Writes all of both to the transport, or throws.
  void write(std::string_view first, std::string_view second = {});
  /// For the actor. True if a keep-alive was due, and is now on its way. If the last has been written but is
  /// not `answered`, it ends the stream instead.
  bool keep_alive(bool is_answered);
  void postpone_keep_alive(TimePoint time) noexcept;

  // --- What a protocol supplies ---

  /// Writes the two as one message, with any framing that the connection needs, or throws.
  virtual void write_message(std::string_view first, std::string_view second) { write(first, second); }
  virtual void write_keep_alive() = 0;
  /// The last bytes of a stream that has ended.
  virtual void write_farewell() {}
  /// Whether the stream stays open after a write that has failed with this error.
  virtual bool drops_write(int /*error*/) const noexcept { return false; }
  /// On the actor while the stream is open: acts on input, and calls keep_alive().
  virtual void maintain() = 0;
  /// On the actor after the farewell: false while the client's own is still to come.
  virtual bool read_farewell() { return true; }

  StreamHost& host_;

 private:
  enum class Stage : std::uint8_t { kNew, kOpen, kSayingFarewell, kAwaitingFarewell, kLingering, kClosed };
  enum class Turn : std::uint8_t { kFree, kSender, kFlusher };
  /// What the next writer must write after the backlog.
  enum class Owed : std::uint8_t { kNothing, kKeepAlive, kFarewell };

  /// What only some streams ever need.
  struct Extras {
    Semaphore next_turn{0};
    int senders_waiting = 0;
    const ContextHandle* stall = nullptr;
    ConditionVariable ended;
    std::shared_ptr<StreamLink> link;
  };

  Queued enqueue(const Publication& publication) noexcept final { return enqueue(publication.as(kind_)); }

  void serve();
  bool take_closing_step();
  bool discard_input() noexcept;
  bool await_writer() noexcept;
  void flush() noexcept;

  // These need mutex().
  Extras& extras() { return *(extras_ ? extras_ : extras_ = std::make_unique<Extras>()); }
  void wait_for_turn(std::unique_lock<Mutex>& lock);
  void write_in_turn(std::unique_lock<Mutex>& lock, std::string_view first, std::string_view second);
  void pass_turn() noexcept;
  void start_flusher() noexcept;
  void abort_output() noexcept;

  // When the next keep-alive is due, and once the stream is closing, when that must be over.
  std::atomic<TimePoint> due_{kNever};
  Subscriptions subscriptions_;

  // mutex() guards these, down to `has_write_failed_`.
  Actor* actor_ = nullptr;
  Backlog backlog_;
  std::unique_ptr<Extras> extras_;
  const std::uint32_t max_backlog_;
  const std::uint32_t keep_alive_ms_;  // Its largest value means never.
  Turn turn_ = Turn::kFree;
  Owed owed_ = Owed::kNothing;
  bool is_actor_waiting_ = false;
  // A write may have stopped in the middle of a message, so nothing can follow it.
  std::atomic<bool> has_write_failed_{false};

  std::atomic<StreamEnd> ending_{StreamEnd::kNotYet};
  const StreamKind kind_;
  Stage stage_ = Stage::kNew;
};

}  // namespace weft::detail
