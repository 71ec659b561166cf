#include "server/client/call.h"

#include <algorithm>

#include "runtime/ext/timing.h"
#include "server/client/retry.h"
#include "server/message/status.h"

namespace weft::detail {
namespace {

// A length is only a claim, so beyond this the buffer grows as bytes come.
constexpr std::uint64_t kMaxReservedAhead = std::uint64_t{64} * 1024;
constexpr std::uint64_t kGuessedBodySize = 4096;

}  // namespace

Call::Call(const std::shared_ptr<ConnectionPool>& pool, http::ClientRequest request,
           const RelayOptions* relay)
    : request_(std::move(request), span_.trace(), &pool->proxies(), relay == nullptr),
      pool_(pool),
      relay_(relay),
      lease_(std::in_place, *pool_, request_.url.destination),
      metrics_(lease_->metrics()) {
  span_.describe(request_);
}

void Call::start() try {
  const WaitingFor upstream{Phase::kUpstream};
  for (;;) {
    std::optional<Duration> delay;
    try {
      attempt();
      delay = retry_after_response();
      if (!delay) break;
      if (reader_->skip_body_if_here()) keep_connection();
    } catch (const CallFailure& failure) {
      if (!delay) delay = retry_after_failure(failure.kind);
      if (!delay) throw;
      metrics_.errors(failure.kind).add();
    }
    let_go();
    sleep_for(*delay);
    metrics_.retries.add();
    lease_.emplace(*pool_, request_.url.destination);
  }
  span_.note_response(head().status, attempts_);
  if (reader_->is_done()) finish();
} catch (...) {
  fail();
}

void Call::attempt() {
  const TimePoint begun = now();
  ++attempts_;
  stage_ = Stage::kQueued;
  reader_.emplace(pool_->options().max_header_size);
  metrics_.requests.add();
  throw_if_cancelled();
  {
    const WaitingFor pool{Phase::kLock};
    lease_->await_permit(request_.timeout ? later(begun, *request_.timeout) : kNever);
  }
  stage_ = Stage::kConnecting;
  if (!try_kept_connection()) {
    lease_->connect();
    exchange_heads();
  }
  metrics_.duration.observe(to_seconds(now() - begun));
}

std::optional<Duration> Call::retry_after_response() {
  if (is_transient_status(head().status))
    return request_.is_repeatable() ? plan_retry(head().headers) : std::nullopt;
  pool_->retry_budgets().note_success(request_.url.destination);
  return std::nullopt;
}

// A full pool is not retried, because that would add to the load which has filled it.
std::optional<Duration> Call::retry_after_failure(FailureKind kind) {
  const bool is_transient =
      kind == FailureKind::kConnect || kind == FailureKind::kTimeout || kind == FailureKind::kClosed;
  const bool is_safe = stage_ == Stage::kConnecting || (stage_ == Stage::kSent && request_.is_repeatable());
  return is_transient && is_safe ? plan_retry({}) : std::nullopt;
}

std::optional<Duration> Call::plan_retry(std::span<const http::Header> headers) {
  if (attempts_ > request_.retries) return std::nullopt;
  const std::optional<Duration> delay = delay_before_retry(attempts_, headers);
  if (!delay || pool_->retry_budgets().try_spend(request_.url.destination)) return delay;
  metrics_.retries_denied.add();
  return std::nullopt;
}

// An upstream may close an idle connection just as the request is on its way. That cannot be told from one
// that acted on the request and then died.
bool Call::try_kept_connection() {
  if (!lease_->reuse()) return false;
  try {
    exchange_heads();
    return true;
  } catch (const CallFailure& failure) {
    if (failure.kind != FailureKind::kClosed || reader_->has_begun() || !request_.is_repeatable()) throw;
  }
  upload_.reset();
  metrics_.repeats.add();
  return false;
}

template <class Step>
void Call::receive(Step step) {
  try {
    step();
  } catch (const CallFailure&) {
    upload_->rethrow_failure();
    throw;
  }
  upload_->rethrow_failure();
}

void Call::exchange_heads() {
  stage_ = Stage::kSent;
  upload_.emplace(request_, lease_->connection());
  do {
    receive([&] { reader_->read_head(lease_->connection(), request_.method == "HEAD"); });
  } while (!is_final_head());
  upload_->settle_expectation(head().status < 300);
}

bool Call::is_final_head() {
  const int status = head().status;
  if (status > 599 && !relay_)
    throw CallFailure{FailureKind::kMalformed, "the response is malformed: its status is out of range"};
  if (status == kSwitchingProtocols && !(relay_ && relay_->may_switch))
    throw CallFailure{FailureKind::kMalformed, "the response is malformed: it switches protocols"};
  if (status >= 200 || status == kSwitchingProtocols) return true;
  if (status == 100) {
    upload_->settle_expectation(true);
  } else if (relay_) {
    relay_->on_interim(head());
  }
  return false;
}

std::unique_ptr<UpstreamConnection> Call::take_connection() {
  upload_.reset();
  std::unique_ptr<UpstreamConnection> connection = lease_->take_connection();
  let_go();
  span_.end();
  connection->set_deadline(kNever);
  return connection;
}

std::size_t Call::read(std::span<char> buffer) {
  if (failure_) std::rethrow_exception(failure_);
  if (reader_->is_done() || buffer.empty()) return 0;
  try {
    return read_some(buffer);
  } catch (...) {
    fail();
  }
}

std::string_view Call::whole_body() {
  if (failure_) std::rethrow_exception(failure_);
  try {
    const std::uint64_t max_body_size = pool_->options().max_body_size;
    const std::uint64_t first = std::min(head().length.value_or(kGuessedBodySize), kMaxReservedAhead);
    while (!reader_->is_done() && body_.size() <= max_body_size) {
      // At most one byte over the limit, to see that it is passed.
      if (body_.room().empty())
        body_.reserve_and_touch(std::min(std::max(first, 2 * body_.size()) - 1, max_body_size) + 1);
      body_.grow_by(read_some(body_.room()));
    }
    if (body_.size() <= max_body_size) return body_.view();
    throw CallFailure{FailureKind::kTooLarge, "the response's body is larger than max_body_size"};
  } catch (...) {
    fail();
  }
}

std::optional<std::string_view> Call::take_body_if_here() try {
  if (reader_->is_done()) return "";
  const std::string_view body = reader_->unread();
  if (!reader_->skip_body_if_here()) return std::nullopt;
  finish();
  return body;
} catch (...) {
  fail();
}

std::size_t Call::read_some(std::span<char> buffer) {
  const WaitingFor upstream{Phase::kUpstream};
  std::size_t size = 0;
  receive([&] { size = reader_->read_body(lease_->connection(), buffer); });
  if (reader_->is_done()) finish();
  return size;
}

// An early success that keeps the connection means to read on (RFC 9110, section 10.1.1). A source may have
// no end.
void Call::keep_connection() {
  if (head().status < 300 && head().keep_alive && !request_.source) upload_->await_end();
  if (upload_->stop() && reader_->ended_cleanly() && !request_.wants_close) lease_->keep(head().idle_timeout);
}

void Call::finish() {
  keep_connection();
  let_go();
  span_.end();
}

void Call::let_go() noexcept {
  upload_.reset();
  lease_.reset();
}

void Call::fail() {
  try {
    throw;
  } catch (const CallFailure& failure) {
    metrics_.errors(failure.kind).add();
    span_.note_failure(kFailureNames[static_cast<std::size_t>(failure.kind)]);
    failure_ = std::make_exception_ptr(http::ClientError{
        failure.kind, request_.method + " to " + address_to_dial(request_.url.destination, pool_->options()) +
                          " failed: " + failure.reason});
  } catch (...) {
    metrics_.cancellations.add();
    span_.note_failure("cancelled");
    failure_ = std::current_exception();
  }
  let_go();
  span_.end();
  std::rethrow_exception(failure_);
}

}  // namespace weft::detail
