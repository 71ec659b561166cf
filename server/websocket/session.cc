#include "server/websocket/session.h"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <vector>

#include "server/pipeline/hang_up.h"
#include "server/transport/transport.h"
#include "server/websocket/departure.h"

namespace weft::detail {

WebSocketSession::WebSocketSession(Exchange& exchange, const http::WebSocketOptions& options,
                                   std::string protocol)
    : PushStream(exchange,
                 {StreamKind::kWebSocket, options.max_backlog, options.keep_alive, options.broadcast}),
      protocol_(std::move(protocol)),
      frames_(*this, options.max_message_size),
      last_heard_(now()),
      last_received_(now()) {
  const std::optional<Upgraded> upgraded = switch_to_websocket(exchange);
  if (!upgraded) throw http::Error{400, "A WebSocket needs HTTP/1.1."};
  transport_ = &upgraded->transport;
  unread_ = upgraded->unread;
  start();
}

WebSocketSession::~WebSocketSession() {
  finish();
  exchange_.context.set_on_hang_up(choose_on_hang_up(exchange_));
  if (has_write_failed())
    transport_->reset_on_close();  // Or the kernel would hold on to what the client does not read.
}

std::optional<http::WebSocket::Message> WebSocketSession::receive() {
  if (has_ended()) return std::nullopt;
  std::unique_lock reading{reading_};
  handed_at_ = kLongAgo;
  exchange_.context.memory().restart();
  while (!inbox_ && !has_ended()) {
    if (is_input_over_) {
      end_as_client_did();
    } else if (must_stop() || !(read_step() || await_input())) {
      end_or_throw();
    }
    yield_if_slice_is_over();
  }
  const TimePoint time = handed_at_ = now();
  last_received_.store(time, std::memory_order_relaxed);
  last_heard_.store(time, std::memory_order_relaxed);  // A pong behind this message could not be read yet.
  std::optional<http::WebSocket::Message> message = std::exchange(inbox_, std::nullopt);
  permit_.resize(0);
  // The handler may never call receive() again, and the poller will not report input that has already
  // arrived.
  const bool leaves_input = frames_.holds_input() || !unread_.empty() || transport_->has_input();
  reading.unlock();
  if (leaves_input && is_actor_waiting_.exchange(false)) wake_actor();
  return message;
}

bool WebSocketSession::await_input() {
  const Call call{*this};

  // A hang-up interrupts the wait, but what came before it is still to be read.
  return transport_->socket().wait(Interest::kRead, kNever, Interruptible::kYes) == 0 ||
         transport_->has_input();
}

bool WebSocketSession::read_step() {
  using Kind = FrameReader::Step::Kind;
  FrameReader::Step step = frames_.next();
  switch (step.kind) {
    case Kind::kStarved:
      return is_input_over_;
    case Kind::kProgress:
      break;
    case Kind::kText:
    case Kind::kBinary:
      if (!has_ended()) inbox_ = {std::move(step.data), step.kind == Kind::kBinary};
      break;
    case Kind::kPing:
      queue_pong(step.data);
      break;
    case Kind::kViolation:
      count(refusal_for(step.code));
      [[fallthrough]];
    case Kind::kClose:
      is_input_over_ = true;
      last_word_ = {step.code, std::move(step.data)};
      break;
  }
  return true;
}

void WebSocketSession::end_as_client_did() {
  last_word_ ? close(last_word_->code, last_word_->reason) : void(end(End::kBroken));
}

void WebSocketSession::queue_pong(std::string_view payload) {
  const Queued queued = enqueue(share_frame(whole_frame(Opcode::kPong, payload)));
  wake_actor();
  if (queued == Queued::kButBehind) yield_now();
}

std::size_t WebSocketSession::read_some(std::span<char> buffer) noexcept {
  std::size_t size = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(size);
  if (size == 0) {
    const IoResult result = transport_->try_read(buffer);
    is_input_over_ = result.size == 0 && !result.would_block();
    size = result.size;
  }
  if (size > 0) last_heard_.store(now(), std::memory_order_relaxed);
  return size;
}

void WebSocketSession::write(std::string_view first, std::string_view second) {
  const int error = transport_->write(first, second, exchange_.environment.options.write_timeout);
  if (error == 0 || (!has_ended() && is_write_dropped(*exchange_.route, error))) return;
  if (error == ETIMEDOUT) count(RefusalCause::kSlowReader);
  if (error == ECANCELED) throw_if_cancelled();
  throw Cancelled{Cause::kClientGone};
}

void WebSocketSession::close(int code, std::string reason) {
  const std::scoped_lock guard{closure_mutex_};
  if (end(End::kClosed)) closure_ = {code, std::move(reason)};
}

std::optional<http::WebSocket::Closure> WebSocketSession::closure() {
  const std::scoped_lock guard{closure_mutex_};
  return ending() == End::kClosed ? closure_ : closure_for(ending());
}

TimePoint WebSocketSession::maintain(Actor& actor) {
  // For input that nobody waits for. If this fails, the alarm still runs the actor, which tries again.
  std::ignore = actor.watch(transport_->socket());
  const TimePoint time = now();
  const TimePoint next_read = read_for_handler(time);
  if (has_ended()) return time;
  const bool has_left = is_input_over_ || transport_->socket().has_hung_up();
  return std::min(next_read, has_left ? await_last_messages(time) : check_keep_alive(time));
}

TimePoint WebSocketSession::await_last_messages(TimePoint time) {
  left_at_ = std::min(left_at_, time);
  // A fiber that holds the lock waits for no client, since the input has ended.
  const std::scoped_lock reading{reading_};
  const Departure departure{*exchange_.route, left_at_, handed_at_, !is_input_over_};
  if (!departure.is_over(time)) return departure.deadline();
  end_as_client_did();
  return time;
}

TimePoint WebSocketSession::read_for_handler(TimePoint time) {
  const TimePoint absent_at =
      last_received_.load(std::memory_order_relaxed) + std::min(kMaxHandlerAbsence, keep_alive_ / 2);
  const bool is_due = time >= absent_at || transport_->socket().has_hung_up();
  is_actor_waiting_ = is_due;
  if (!is_due) return absent_at;
  const std::unique_lock reading{reading_, std::try_to_lock};
  if (!reading) return kNever;
  for (int steps = 0; steps < kMaxStepsAtOnce; ++steps) {
    // A pong would be stuck behind that message, so the last ping counts as answered.
    if (inbox_) last_heard_.store(std::max(last_heard_.load(), last_pinged_));
    if (inbox_ || is_input_over_ || has_ended() || !read_step()) return kNever;
  }
  return time;
}

TimePoint WebSocketSession::check_keep_alive(TimePoint time) {
  const TimePoint heard = last_heard_.load(std::memory_order_relaxed);
  const bool awaits_pong = last_pinged_ > heard;
  const TimePoint due = awaits_pong ? pong_due_ : later(heard, keep_alive_);
  if (time < due) return due;
  if (awaits_pong && !transport_->socket().is_ready(Interest::kRead)) {
    end(End::kBroken);
    return kNever;
  }
  last_pinged_ = time;
  send(frame_head(Opcode::kPing, 0));  // Time spent behind other writers is not held against the client.
  return pong_due_ = deadline_after(keep_alive_);
}

void WebSocketSession::stop_maintaining() noexcept { Actor::unwatch(transport_->socket()); }

void WebSocketSession::close_gracefully() {
  const http::WebSocket::Closure last = *closure();
  if (has_write_failed() || last.code == kAbnormalClosure) return;
  send_even_if_ended(close_frame(last.code, last.reason));
  const std::scoped_lock reading{reading_};
  await_close();
  // The server is the first to close TCP, so that it is the one left in TIME_WAIT (RFC 6455, section 7.1.1).
  transport_->linger(exchange_.environment.heads);
}

void WebSocketSession::await_close() {
  while (!is_input_over_ && !must_stop()) {
    if (!read_step() && transport_->wait(Interest::kRead, kNever) != 0) return;
    yield_if_slice_is_over();
  }
}

}  // namespace weft::detail
