#include "server/http1/http1_exchange.h"

#include <algorithm>
#include <new>

#include "server/pipeline/hang_up.h"

namespace weft::detail {
namespace {

// Helpers that obey their cancellation end within this time. Others must not hold up the connection.
constexpr Duration kHelpersGrace = 10ms;

}  // namespace

Http1Exchange::Http1Exchange(Environment& server_environment, Pipeline& pipeline)
    : Exchange(server_environment),
      pipeline_(pipeline),
      reader_(head, environment.options, environment.heads),
      writer_(environment) {}

Http1Exchange::Next Http1Exchange::serve(Connection& connection) {
  struct Detach {
    ~Detach() { writer.detach(); }
    Writer& writer;
  } const at_end{writer_};
  connection_ = &connection;
  writer_.attach(transport());
  is_secure_ = transport().tls() != nullptr;
  if (is_secure_) client_certificate_ = transport().tls()->client_certificate;
  peer_ = connection.peer();
  local_.reset();
  own_status_ = 0;
  has_switched_ = false;
  return serve_requests();
}

Http1Exchange::Next Http1Exchange::serve_requests() {
  do {
    reset();
    switch (read_head()) {
      case Reader::Head::kReady:
        break;
      case Reader::Head::kRefused:
        progress.refusal = reader_.refusal();
        break;
      case Reader::Head::kNone:
        writer_.flush();
        return writer_.error() == 0 ? Next::kIdle : close();
      default:
        return close();
    }
    pipeline_.serve(*this);
    connection_->end_request(progress.ended);
    if (!goes_on_ || !(reader_.is_body_done() || skip_body())) return close();
    if (!join_helpers()) return Next::kReplace;
    yield_if_slice_is_over();
  } while (!reader_.unread().empty());
  return Next::kIdle;
}

Reader::Head Http1Exchange::read_head() {
  const bool was_buffered = !reader_.unread().empty();
  Reader::Head result = reader_.poll_head(transport());
  if (result == Reader::Head::kNone || result == Reader::Head::kClosed) return result;

  const Socket& socket = transport().socket();
  if (!was_buffered) progress.arrived = std::max(socket.last_input(), connection_->idle_since());
  progress.queued_since = std::max(progress.arrived, connection_->idle_since());
  const TimePoint connected_at = connection_->begin_request();
  if (result != Reader::Head::kPartial) return result;

  writer_.flush();
  const Connection::Evictable evictable{*connection_};
  const TimePoint start = connected_at == kNever ? now() : connected_at;
  result = reader_.await_head(transport(), later(start, environment.options.header_timeout));
  progress.arrived = std::max(socket.last_input(), progress.arrived);
  progress.queued_since = std::max(progress.arrived, progress.queued_since);
  return result == Reader::Head::kRefused && evictable.was_evicted() ? Reader::Head::kClosed : result;
}

bool Http1Exchange::join_helpers() noexcept {
  return !context.has_helpers() || context.join_helpers(now() + kHelpersGrace);
}

// Skipping overwrites the head, of which helpers may still have views.
bool Http1Exchange::skip_body() {
  if (!join_helpers()) return false;
  const Connection::Evictable evictable{*connection_};
  return reader_.skip_body(transport());
}

void Http1Exchange::on_handler_start() {
  reader_.begin_body(max_body_size());
  if (const auto size = static_cast<Bytes>(reader_.head_memory()); size >= Holding::kGrain)
    context.memory().add(size);
  owes_continue_.store(head.expects_continue && !reader_.is_body_done(), std::memory_order_relaxed);
  if (const TimePoint deadline = context.deadline(); deadline != kNever)
    timeout_.schedule(environment.context, later(deadline, kTimeToAnswer));
}

void Http1Exchange::on_handler_end() noexcept {
  timeout_.cancel();
  if (context.has_helpers()) local();
}

void Http1Exchange::answer_timeout() noexcept {
  const IoGate::Guard guard = gate.exclude_writers();
  if (gate.is_open() && !reply.started && context.has_ended()) answer_for_handler(kTimedOut);
}

void Http1Exchange::answer_for_handler(Refusal failure) noexcept {
  if (own_status_ != 0) return;
  own_status_ = failure.status;
  // Without framing, a clean close would pass for the end of the body.
  if (reply.started && head.version.ends_with('0')) return transport().reset_on_close();
  try {
    if (!reply.started) writer_.write(head, make_substitute(failure), {.has_head = true, .is_last = true});
  } catch (const std::bad_alloc&) {
    // The client sees only the close.
  }
  writer_.end_output();
}

std::optional<int> Http1Exchange::send_reply() noexcept {
  goes_on_ = false;
  if (reader_.refusal() && !progress.refusal) progress.body_failure = reader_.refusal();
  if (own_status_ != 0) return own_status_;
  if (has_switched_) return reply.status;
  if (progress.outcome != Outcome::kAnswered)
    return progress.outcome == Outcome::kBroken ? reply.status : kClientGoneStatus;

  const bool can_go_on = can_find_next_request();
  const bool is_next_here =
      can_go_on && !context.has_helpers() && reader_.is_body_done() && !reader_.unread().empty();
  try {
    writer_.write(head, reply,
                  {.has_head = !reply.started,
                   .is_last = true,
                   .may_keep_alive = can_go_on && may_keep_alive(),
                   .may_wait = is_next_here});
  } catch (const std::bad_alloc&) {
    progress.outcome = Outcome::kBroken;
    return kOutOfMemory.status;
  }
  goes_on_ = can_go_on && writer_.keeps_alive() && writer_.error() == 0;
  return writer_.error() == 0 || progress.refusal ? reply.status : kClientGoneStatus;
}

bool Http1Exchange::may_keep_alive() const noexcept {
  return !environment.is_draining() && !connection_->is_too_old(progress.arrived);
}

bool Http1Exchange::can_find_next_request() const noexcept {
  // A client that is refused only for now keeps its connection, because making another would add to the load.
  if (progress.refusal)
    return progress.refusal.status == 503 && !reader_.refusal() && head.content_length == 0;
  // A client that was never told to continue may or may not send its body.
  return !owes_continue_.load(std::memory_order_relaxed) && reader_.can_skip_body();
}

// Without a successor, the other protocol has already closed in its own way.
Http1Exchange::Next Http1Exchange::leave_http() {
  std::unique_ptr<Successor> successor = std::move(successor_);
  const bool goes_on = successor && progress.outcome == Outcome::kAnswered &&
                       connection_->hand_over(std::move(successor), reader_.unread());
  return goes_on ? Next::kIdle : Next::kClose;
}

Http1Exchange::Next Http1Exchange::close() {
  if (has_switched_) return leave_http();
  writer_.flush();
  const int error = writer_.error();
  if (error == ETIMEDOUT) environment.refusals.count(RefusalCause::kSlowReader);
  if ((progress.outcome != Outcome::kAnswered && reply.started) || error == ETIMEDOUT) {
    // Framing shows the client that the response is incomplete. Without any, only a reset does.
    if (head.version.ends_with('0') || error != 0) transport().reset_on_close();
  } else if (error == 0 || own_status_ != 0) {
    const bool more_may_come = progress.refusal || reply.status >= 400 || !reader_.is_body_done() ||
                               !reader_.unread().empty() ||
                               (route && (head.keep_alive || transport().has_input()));
    if (more_may_come) connection_->linger();
  }
  return Next::kClose;
}

std::size_t Http1Exchange::receive_body(std::span<char> buffer) {
  if (reader_.refusal()) fail_body(reader_.refusal());
  if (owes_continue_.load(std::memory_order_relaxed)) {
    const IoGate::Guard guard = gate.enter_to_write();
    if (owes_continue_.exchange(false, std::memory_order_relaxed)) writer_.write_continue();
    throw_if_unwritable();
  }
  return reader_.read_body(transport(), buffer);
}

// For a response that starts early. The handler may yet read the body, and no 100 can follow the head.
// Returns whether the connection may be kept.
bool Http1Exchange::settle_expectation() {
  if (owes_continue_.exchange(false, std::memory_order_relaxed) && reply.status < 300)
    writer_.write_continue();
  return may_keep_alive() && !(head.expects_continue && reply.status >= 300);
}

void Http1Exchange::write_part(bool is_first, std::string_view more) {
  writer_.write(head, reply,
                {.has_head = is_first, .more = more, .may_keep_alive = is_first && settle_expectation()});
}

void Http1Exchange::write_interim(const InterimResponse& interim) {
  if (!head.version.ends_with('0')) writer_.write_interim(interim);  // RFC 9110, section 15.2.
}

bool Http1Exchange::write_file(int file, std::uint64_t offset, std::uint64_t size) {
  if (is_secure_) return false;
  throw_if_unwritable();
  prepare_to_send({}, false);
  reply.started = true;
  writer_.write_file(head, reply, settle_expectation(), file, offset);
  throw_if_unwritable();
  reply.sent = size;
  return true;
}

Upgraded Http1Exchange::switch_protocols() {
  const IoGate::Guard guard = gate.enter_to_write();
  throw_if_unwritable();
  reply.clear_content();
  reply.default_type = {};
  reply.promised_length.reset();
  reply.status = kSwitchingProtocols;
  prepare_to_send({}, true);
  reply.started = has_switched_ = true;
  writer_.write(head, reply, {.has_head = true, .is_last = true});
  if (writer_.error() != 0) throw Cancelled{Cause::kClientGone};
  writer_.detach();
  return {transport(), reader_.unread()};
}

void Http1Exchange::hand_over(std::unique_ptr<Successor>&& successor) {
  const IoGate::Guard guard = gate.enter_to_write();
  has_switched_ = true;
  successor_ = std::move(successor);
}

void Http1Exchange::throw_if_unwritable() {
  if (writer_.error() == 0) return;
  if (own_status_ != 0) throw Cancelled{Cause::kDeadline};
  if (writer_.error() == ECANCELED) throw_if_cancelled();
  drop_output_or_throw(*this);
}

SocketAddress Http1Exchange::local() const noexcept {
  const std::scoped_lock guard{local_mutex_};
  if (!local_) local_ = SocketAddress::local_of(transport().socket().fd());
  return *local_;
}

void Http1Exchange::recycle() noexcept {
  reader_.recycle();
  writer_.recycle();
  recycle_buffers();
}

void Http1Exchange::reuse() noexcept {
  reader_.reuse();
  writer_.reuse();
  reuse_buffers();
}

}  // namespace weft::detail
