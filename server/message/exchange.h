#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/http/message.h>

#include "runtime/ext/request_context.h"
#include "server/message/buffer.h"
#include "server/message/environment.h"
#include "server/message/framing.h"
#include "server/message/io_gate.h"
#include "server/message/progress.h"
#include "server/message/request_head.h"
#include "server/message/response_filter.h"
#include "server/message/response_state.h"
#include "server/message/route.h"

namespace weft::detail {

/// One request and its response. http::Request and http::Response are the handler's views of it.
///
/// Each protocol derives from it, and supplies only the Framing. The Pipeline decides what is done, and in
/// which order. An exchange is used again for later requests, so that its buffers are too.
class Exchange : public Framing, public CrashListener {
 public:
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  static Exchange& of(http::Request& request) noexcept { return request.exchange_; }

  // --- For the handler and its helpers ---

  /// As Request::read.
  std::size_t read_body(std::span<char> buffer);
  std::string_view whole_body();
  bool has_whole_body() const noexcept { return has_whole_body_.load(std::memory_order_acquire); }
  /// Whether these are bytes of whole_body(), which stay in place until the response is sent.
  bool is_in_whole_body(std::string_view bytes) const noexcept;
  /// Makes the text last as long as the request. `origin` is the byte of the request that the text was made
  /// from, so that it need be made only once.
  std::string_view keep(const char* origin, std::string text);
  std::optional<std::string_view> kept(const char* origin);
  /// Percent-decodes a part of the request, and keeps the result.
  std::string_view decoded(std::string_view text, Plus plus);

  /// Starts the response if need be, and sends the reply's content and then `more`.
  void send_part(std::string_view more);
  /// As Response::interim.
  void send_interim(const InterimResponse& interim);
  /// Makes this part of a file the whole body, and promises its length. Throws if the file ends too soon.
  void send_file(int file, std::uint64_t offset, std::uint64_t size);
  /// Before the response starts. The filter lasts until the request ends.
  void add_filter(std::unique_ptr<ResponseFilter> filter);
  void remove_filters() noexcept { filters_.reset(); }

  /// The server's request_timeout is meant for requests that end by themselves. A route's own timeout stays.
  void lift_server_timeout() noexcept {
    if (!route->options.timeout) context.lift_deadline();
  }
  /// From now on the response counts as a stream, the request's latency has ended, and so has the server's
  /// timeout.
  void become_stream(StreamKind kind) noexcept;

  /// For weft's own handlers, which throw nothing for a 404. The reply is a plain-text error: this lets the
  /// route's on_error rewrite it.
  void pass_to_on_error();

  std::uint64_t max_body_size() const noexcept {
    return route_protocol() ? UINT64_MAX : max_whole_body_size();  // A protocol limits each of its messages.
  }
  /// For a body that is held in memory.
  std::uint64_t max_whole_body_size() const noexcept {
    return route->options.max_body_size.value_or(environment.options.max_body_size);
  }

  /// False if the request was malformed or cut short, so that `head` holds only a part of it.
  bool has_valid_head() const noexcept { return route && !head.target.origin_form.empty(); }

  // --- For the Pipeline ---

  /// Null for plain HTTP.
  const RouteProtocol* route_protocol() const noexcept {
    return route->protocol && route->protocol->is_spoken_by(head) ? route->protocol.get() : nullptr;
  }

  /// Makes the reply an error. `is_refusal` says that the server chose it, and not the handler.
  void answer_with_error(int status, std::string_view message, bool is_refusal);
  /// If it is answered, passes what is left of the reply through the filters and hooks.
  void finish_reply() noexcept try {
    if (progress.outcome == Outcome::kAnswered) prepare_to_send({}, true);
  } catch (const std::bad_alloc&) {
    break_for_memory();
  }
  /// Not even an error can be made.
  void break_for_memory() noexcept {
    reply.status = kOutOfMemory.status;
    progress.outcome = Outcome::kBroken;
  }
  /// A whole error response to send in place of the reply, which a running handler may still be changing. It
  /// has passed the hooks, and lasts until the request ends.
  const ResponseState& make_substitute(Refusal failure);

  Environment& environment;
  RequestHead head;
  const Route* route = nullptr;
  RequestContext context;
  Progress progress;
  ResponseState reply;
  /// Open while the handler runs. Afterwards the reply is the server's, whatever helpers are left.
  IoGate gate;
  http::Request request{*this};
  http::Response response{*this};

 protected:
  /// A handler that waits is woken at its deadline, and has this long to answer before the server sends a
  /// 504.
  static constexpr Duration kTimeToAnswer = 10ms;

  explicit Exchange(Environment& server_environment) noexcept : environment(server_environment) {}
  virtual ~Exchange() = default;

  /// The one place that every part of a reply passes before a protocol frames it. Returns what is left of
  /// `more`.
  std::string_view prepare_to_send(std::string_view more, bool is_last) {
    if (!filters_ && environment.response_hooks.empty()) [[likely]] {
      return more;
    }
    return run_filters_and_hooks(more, is_last);
  }
  /// Records the failure, and throws it as an http::Error.
  [[noreturn]] void fail_body(Refusal failure);

  /// Forgets the last request.
  void reset() noexcept;
  /// As Buffer's recycle() and reuse().
  void recycle_buffers() noexcept;
  void reuse_buffers() noexcept;

 private:
  void on_crash() noexcept final;
  std::string_view run_filters_and_hooks(std::string_view more, bool is_last);
  void run_hooks(ResponseState& state) const;
  void call_on_error(ResponseState& error, std::string_view message) noexcept;
  void make_room_for_body();

  Buffer body_;
  std::atomic<bool> has_whole_body_{false};
  std::unique_ptr<FilterChain> filters_;
  std::unique_ptr<ResponseState> substitute_;
  std::atomic<bool> has_substitute_{false};  // Unlike `substitute_`, the handler's fiber may read it.
  std::mutex kept_mutex_;  // Not a weft::Mutex, because the calls that decode are documented not to wait.
  std::map<const char*, std::string> kept_;
};

}  // namespace weft::detail
