#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include <weft/detail/list.h>

#include "runtime/ext/delayed_task.h"
#include "server/http1/reader.h"
#include "server/http1/writer.h"
#include "server/message/exchange.h"
#include "server/pipeline/pipeline.h"
#include "server/transport/connection.h"

namespace weft::detail {

/// All that an HTTP/1 connection needs only while it is awake: buffers, a parser and a request's context. It
/// serves requests until the input runs dry, and then goes back to its processor's pool for another
/// connection.
class Http1Exchange final : public Exchange, public ListNode<Http1Exchange> {
 public:
  enum class Next {
    kIdle,  ///< The connection waits for its next request.
    kClose,
    kReplace,  ///< A request's helpers still use this exchange. The connection goes on with another.
  };

  Http1Exchange(Environment& server_environment, Pipeline& pipeline);
  ~Http1Exchange() override = default;

  /// On the connection's fiber. Throws std::bad_alloc.
  Next serve(Connection& connection);
  /// Takes the input that `earlier` has read but not served.
  void continue_from(const Http1Exchange& earlier) {
    reader_.adopt(earlier.reader_.unread());
    progress.arrived = earlier.progress.arrived;
  }

  /// As Buffer's.
  void recycle() noexcept;
  void reuse() noexcept;

 private:
  Socket* own_socket() noexcept override { return &transport().socket(); }
  void on_handler_start() override;
  void on_handler_end() noexcept override;
  std::optional<int> send_reply() noexcept override;
  std::size_t receive_body(std::span<char> buffer) override;
  void throw_if_unwritable() override;
  void answer_crash() noexcept override { answer_for_handler(kHandlerFailed); }
  void write_part(bool is_first, std::string_view more) override;
  void write_interim(const InterimResponse& interim) override;
  bool write_file(int file, std::uint64_t offset, std::uint64_t size) override;
  Upgraded switch_protocols() override;
  bool can_hand_over() const noexcept override { return !head.version.ends_with('0'); }
  void hand_over(std::unique_ptr<Successor>&& successor) override;
  bool is_secure() const noexcept override { return is_secure_; }
  SocketAddress peer() const noexcept override { return peer_; }
  SocketAddress local() const noexcept override;
  SharedCertificate client_certificate() const noexcept override {
    return is_secure_ ? client_certificate_ : nullptr;
  }

  Transport& transport() const noexcept { return connection_->transport(); }
  Next serve_requests();
  Reader::Head read_head();
  bool skip_body();
  bool join_helpers() noexcept;
  bool may_keep_alive() const noexcept;
  bool can_find_next_request() const noexcept;
  bool settle_expectation();
  void answer_timeout() noexcept;
  void answer_for_handler(Refusal failure) noexcept;
  Next close();
  Next leave_http();

  Pipeline& pipeline_;
  Reader reader_;
  Writer writer_;
  Connection* connection_ = nullptr;
  // Helpers may ask for these after the connection has gone.
  bool is_secure_ = false;
  SocketAddress peer_;
  SharedCertificate client_certificate_;  // On a plain connection, it may be an earlier client's.
  mutable std::mutex local_mutex_;
  mutable std::optional<SocketAddress> local_;

  std::atomic<bool> owes_continue_{false};
  bool goes_on_ = false;  // After this request.
  bool has_switched_ = false;
  std::unique_ptr<Successor> successor_;
  int own_status_ =
      0;  // What the server has answered in the handler's place, if it has. Guarded by the gate.
  // A handler that computes or blocks cannot send its own 504.
  DelayedTask timeout_{[this] { answer_timeout(); }};
};

}  // namespace weft::detail
