// The outgoing half of an Exchange.
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "runtime/ext/base.h"
#include "server/message/exchange.h"

namespace weft::detail {
namespace {

// A file of this size is read into the reply, to go out in one write with the head.
constexpr std::uint64_t kSmallFile = std::uint64_t{16} * 1024;
constexpr std::uint64_t kFileBuffer = std::uint64_t{64} * 1024;

// EventSource sends exactly this, and gives up for good on any status but 200 (WHATWG HTML, section 9.2.3).
bool is_from_event_source(const http::Request& request) noexcept {
  return request.method() == "GET" && request.header("accept") == "text/event-stream";
}

// For the errors that the server chooses. Middleware has had no say in them, or its say cannot be read
// safely.
void forbid_storing(ResponseState& error) {
  const std::string_view rules = error.header("cache-control").value_or("");
  if (list_contains(rules, "no-store")) return;
  error.set_header("Cache-Control", rules.empty() ? "no-store" : std::string{rules} + ", no-store");
}

}  // namespace

void Exchange::add_filter(std::unique_ptr<ResponseFilter> filter) {
  if (!filters_) filters_ = std::make_unique<FilterChain>();
  filters_->add(std::move(filter));
}

std::string_view Exchange::run_filters_and_hooks(std::string_view more, bool is_last) {
  if (filters_ && reply.status != kSwitchingProtocols) more = filters_->apply(head, reply, more, is_last);
  if (!reply.started) run_hooks(reply);
  return more;
}

void Exchange::run_hooks(ResponseState& state) const {
  for (const ResponseHook& hook : environment.response_hooks) hook(*this, state);
}

void Exchange::send_part(std::string_view more) {
  yield_if_slice_is_over();
  const WaitingFor client{Phase::kClient};
  const IoGate::Guard guard = gate.enter_to_write();
  if (reply.status == kSwitchingProtocols)
    throw std::logic_error("the connection is a WebSocket now, so send through that");
  const std::uint64_t total = reply.checked_total(more);
  // A client that has only half-closed must still be answered.
  if (callers_cause().value_or(Cause::kClientGone) != Cause::kClientGone) throw_if_cancelled();
  throw_if_unwritable();

  more = prepare_to_send(more, false);
  write_part(!std::exchange(reply.started, true), more);
  reply.clear_content();
  reply.sent = total;
  throw_if_unwritable();
  if (head.method == "HEAD") throw_if_cancelled();  // Nothing is written that could fail.
}

void Exchange::send_interim(const InterimResponse& interim) {
  yield_if_slice_is_over();
  const WaitingFor client{Phase::kClient};
  const IoGate::Guard guard = gate.enter_to_write();
  if (reply.started)
    throw std::logic_error("the response has started, so no interim response can precede it");
  throw_if_unwritable();
  write_interim(interim);
  throw_if_unwritable();
}

void Exchange::send_file(int file, std::uint64_t offset, std::uint64_t size) {
  reply.clear_content();
  reply.promised_length = size;
  if (head.method == "HEAD") return;
  if (size > kSmallFile && !(filters_ && filters_->may_change_body(reply)) && reply.trailers.empty()) {
    const WaitingFor client{Phase::kClient};
    const IoGate::Guard guard = gate.enter_to_write();
    if (write_file(file, offset, size)) return;
  }
  while (size > 0) {
    if (!reply.body.empty()) send_part({});
    reply.body.reserve(std::min(size, kFileBuffer));
    const ssize_t got =
        pread(file, reply.body.data(), std::min(size, kFileBuffer), static_cast<off_t>(offset));
    if (got < 0) throw std::system_error(last_error(), "cannot read a file to send it");
    if (got == 0) throw std::runtime_error("a file shrank while it was being sent");
    reply.body.grow_by(got);
    offset += got;
    size -= got;
  }
}

void Exchange::become_stream(StreamKind kind) noexcept {
  if (progress.stream_kind) return;
  progress.stream_kind = kind;
  ++environment.streams[static_cast<std::size_t>(kind)];
  progress.timing.freeze(now());
  lift_server_timeout();
  context.become_stream();
  // A stream exists only for its client, whatever the method.
  if (context.on_hang_up() == OnHangUp::kLetFinish) context.set_on_hang_up(OnHangUp::kCancel);
}

void Exchange::answer_with_error(int status, std::string_view message, bool is_refusal) {
  if (const RouteProtocol* own = route_protocol()) return own->end_with_error(reply, status, message);
  reply.replace_with_error(status, message);
  if (reply.started) return;
  if (progress.refusal || is_refusal || status == kTimedOut.status) forbid_storing(reply);
  if (route->on_error && !has_substitute_.load(std::memory_order_relaxed)) call_on_error(reply, message);
  if (status != 503 || !is_refusal || !is_from_event_source(request)) return;
  reply.replace_with_error(200, {});
  reply.default_type = "text/event-stream";
  reply.set_header("Cache-Control", "no-store");
  reply.body.clear();
  // The delay varies, so that the browsers do not all come back together.
  reply.body.append(": " + std::string{message} + "\nretry: " + std::to_string(1000 + random_below(4000)) +
                    "\n\n");
}

const ResponseState& Exchange::make_substitute(Refusal failure) {
  substitute_ = std::make_unique<ResponseState>();
  if (const RouteProtocol* own = route_protocol()) {
    own->end_with_error(*substitute_, failure.status, failure.message);
    return *substitute_;
  }
  substitute_->replace_with_error(failure.status, failure.message);
  forbid_storing(*substitute_);
  has_substitute_.store(true, std::memory_order_relaxed);
  if (route->on_error) call_on_error(*substitute_, failure.message);
  run_hooks(*substitute_);
  return *substitute_;
}

}  // namespace weft::detail
