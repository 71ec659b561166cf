#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "runtime/ext/wakeup.h"
#include "server/http2/mailbox.h"
#include "server/http2/request_fields.h"
#include "server/http2/stream_state.h"
#include "server/message/exchange.h"
#include "server/message/min_rate_deadline.h"

namespace weft::detail::http2 {

class Protocol;

/// A connection's two ends. Each stream has a copy, because a request's helpers may outlive the connection.
struct Addresses {
  SocketAddress peer;
  SocketAddress local;
  bool is_secure = false;
  SharedCertificate client_certificate{};
};

/// One HTTP/2 request, which is served on a fiber of its own.
///
/// That fiber touches neither nghttp2 nor the socket. It sends commands to the connection's fiber through the
/// Mailbox, and waits for the answers. The connection may read the reply only at the first kWrite, and after
/// kDone.
class Stream final : public Exchange, public ListNode<Stream>, public Mailbox::Sender {
 public:
  explicit Stream(Protocol& protocol);
  ~Stream() override = default;

  // All that is public here is for the connection's fiber, and none of it waits for the stream's.

  /// Starts the fiber in `home`. Throws std::bad_alloc.
  void launch(Mailbox& mailbox, const ContextHandle& home, const Addresses& addresses);
  /// For a request that is recorded although it never gets a fiber.
  void set_addresses(const Addresses& addresses) noexcept { addresses_ = addresses; }
  /// If a fiber waits to read, gives it `arriving`, and returns how much it has read since it last asked.
  std::size_t feed_reader() noexcept;
  /// After each kWrite: what is to be sent. It is valid until release_writer().
  Part take_part() noexcept;
  /// If not null, the waiting writer wants this sent instead.
  const InterimResponse* interim() const noexcept { return interim_; }
  void release_writer() noexcept;
  /// After kDeadline.
  TimePoint time_for_504() const noexcept { return later(context.deadline(), kTimeToAnswer); }
  /// Tells the request's context that the client has left, now or when it begins.
  void hang_up() noexcept;
  /// From now on, writing throws Cancelled with this cause.
  void shut_output(Cause cause) noexcept { output_shut_by_.store(cause, std::memory_order_relaxed); }

  /// The connection calls it once, and so does the stream's fiber if helpers outlive the handler. True for
  /// the last caller, which then owns the stream.
  bool let_go() noexcept { return !is_shared_.load() || !is_shared_.exchange(false); }
  /// Whether it keeps large buffers. Valid after recycle().
  bool is_bulky() const noexcept { return is_bulky_; }
  /// As Buffer's.
  void recycle() noexcept;
  void reuse() noexcept;

  StreamState state;
  RequestFields fields;
  /// The part of the body that the reader has not yet been given.
  std::string arriving;
  MemoryPermit head_permit{environment.heads};
  MemoryPermit window_permit{environment.windows};

 private:
  /// A fiber that waits for the connection to carry out a command.
  struct Waiting {
    std::atomic<bool> is_answered{true};  // It changes under the mailbox's mutex.
    Wakeup wakeup;
  };

  void on_handler_start() override;
  void on_handler_end() noexcept override {}
  std::optional<int> send_reply() noexcept override;
  std::size_t receive_body(std::span<char> buffer) override;
  void throw_if_unwritable() override;
  void answer_crash() noexcept override;
  void write_part(bool is_first, std::string_view more) override;
  void write_interim(const InterimResponse& interim) override;
  bool is_secure() const noexcept override { return addresses_.is_secure; }
  SocketAddress peer() const noexcept override { return addresses_.peer; }
  SocketAddress local() const noexcept override { return addresses_.local; }
  SharedCertificate client_certificate() const noexcept override { return addresses_.client_certificate; }

  /// With the mailbox's mutex held.
  void apply_hang_up() noexcept;
  void post_done() noexcept;
  void send_command(Command command, Waiting& waiting) noexcept;
  static WaitEnd await_answer(Waiting& waiting, WaitKind kind, TimePoint deadline) noexcept;
  [[nodiscard]] bool write_behind(Part part);
  [[nodiscard]] bool hand_over_output() noexcept;
  [[nodiscard]] bool await_output() noexcept;
  void outwait_output() noexcept;
  void receive_more();

  Protocol& protocol_;
  Mailbox* mailbox_ = nullptr;
  Addresses addresses_;
  bool is_bulky_ = false;
  std::atomic<bool> is_shared_{false};
  std::atomic<Cause> output_shut_by_{};

  // Under the mailbox's mutex.
  bool is_in_handler_ = false;
  bool has_hung_up_ = false;

  Waiting writer_;
  Part part_;
  const InterimResponse* interim_ = nullptr;
  // Copies of small messages. The first is under the mailbox's mutex, and the second is the connection's.
  std::string copies_to_take_;
  std::string copies_taken_;

  Waiting reader_;
  MinRateDeadline body_deadline_;
  std::uint64_t body_left_ = 0;
  // The connection changes these three, but only while the reader waits.
  std::string received_;
  std::size_t position_ = 0;
  Inflow inflow_ = Inflow::kOpen;
};

}  // namespace weft::detail::http2
