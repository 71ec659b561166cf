#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "server/client/client_span.h"
#include "server/client/connection_pool.h"
#include "server/client/failure.h"
#include "server/client/outgoing.h"
#include "server/client/response_reader.h"
#include "server/client/upload.h"

namespace weft::detail {

/// What a proxy takes from an upstream, beyond what a Client does. With these, a status may go up to 999,
/// and the request gets no User-Agent of weft's.
struct RelayOptions {
  /// Gets each interim response but 100 and 101.
  std::function<void(const ResponseHead&)> on_interim;
  /// Whether 101 is a final response, after which the caller takes the connection.
  bool may_switch = false;
};

/// One request and its response. It holds a connection until the body ends or a step fails.
class Call {
 public:
  /// Throws std::invalid_argument for a malformed request. `relay` must outlive start().
  Call(const std::shared_ptr<ConnectionPool>& pool, http::ClientRequest request,
       const RelayOptions* relay = nullptr);

  /// Sends the request, and waits for the final head. It makes as many attempts as the request allows.
  void start();
  const ResponseHead& head() const noexcept { return reader_->head(); }
  std::span<const http::Header> trailers() const noexcept { return reader_->trailers(); }
  bool is_done() const noexcept { return reader_->is_done(); }
  /// Whether the last attempt got past the pool's queue.
  bool had_permit() const noexcept { return stage_ != Stage::kQueued; }

  /// For a response that may never end: it no longer counts against the pool's limit.
  void release_permit() noexcept { lease_->release_permit(); }
  /// After a 101: the connection, which no longer counts against the pool's limit, and what has come on it.
  std::unique_ptr<UpstreamConnection> take_connection();
  std::string_view unread() const noexcept { return reader_->unread(); }

  std::size_t read(std::span<char> buffer);
  std::string_view whole_body();
  /// The rest of the body, without a copy, if all of it has arrived. The call has then ended.
  std::optional<std::string_view> take_body_if_here();

 private:
  enum class Stage : std::uint8_t { kQueued, kConnecting, kSent };

  void attempt();
  /// These say how long to wait for the next attempt, or give nothing if this one is the last.
  std::optional<Duration> retry_after_response();
  std::optional<Duration> retry_after_failure(FailureKind kind);
  std::optional<Duration> plan_retry(std::span<const http::Header> headers);
  void exchange_heads();
  bool is_final_head();
  bool try_kept_connection();
  std::size_t read_some(std::span<char> buffer);
  /// Runs a step of the reader, and prefers the upload's failure to the ending that it causes.
  template <class Step>
  void receive(Step step);

  /// After the body: marks the connection for reuse, if it is fit for that.
  void keep_connection();
  void finish();
  void let_go() noexcept;
  /// Ends the call with the exception that is being handled.
  [[noreturn]] void fail();

  ClientSpan span_;
  const Outgoing request_;
  const std::shared_ptr<ConnectionPool> pool_;
  const RelayOptions* const relay_;
  int attempts_ = 0;
  Stage stage_ = Stage::kQueued;
  std::optional<ResponseReader> reader_;  // Of the last attempt.
  Buffer body_;
  std::exception_ptr failure_;
  std::optional<ConnectionPool::Lease> lease_;
  UpstreamMetrics& metrics_;
  std::optional<Upload> upload_;  // After the lease, whose connection it uses.
};

}  // namespace weft::detail
