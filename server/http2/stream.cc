#include "server/http2/stream.h"

#include <mutex>
#include <utility>

#include "server/http2/protocol.h"
#include "server/pipeline/hang_up.h"

namespace weft::detail::http2 {
namespace {

constexpr std::size_t kMaxLeanBytes = std::size_t{8} * 1024;
constexpr std::size_t kMaxWrittenBehind = std::size_t{16} * 1024;

void clear_for_pool(std::string& bytes) noexcept {
  bytes.clear();
  if (bytes.capacity() > kMaxLeanBytes) std::string{}.swap(bytes);
}

}  // namespace

Stream::Stream(Protocol& protocol)
    : Exchange(protocol.environment),
      fields(environment.options.max_header_size),
      protocol_(protocol),
      body_deadline_(environment.options) {}

// --- On the connection's fiber ---

void Stream::launch(Mailbox& mailbox, const ContextHandle& home, const Addresses& addresses) {
  mailbox_ = &mailbox;
  addresses_ = addresses;
  received_.swap(arriving);
  inflow_ = state.inflow;
  progress.queued_since = progress.arrived;
  home.spawn({.runs_when_starved = true}, [this] { protocol_.pipeline.serve(*this); });
}

std::size_t Stream::feed_reader() noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  if (reader_.is_answered) return 0;
  received_.clear();
  const std::size_t size = std::exchange(position_, 0);
  if (!arriving.empty() || state.inflow != Inflow::kOpen) {
    received_.swap(arriving);
    inflow_ = state.inflow;
    reader_.wakeup.set_and_notify(reader_.is_answered);
  }
  return size;
}

Part Stream::take_part() noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  if (copies_to_take_.empty()) return part_;
  copies_taken_.swap(copies_to_take_);
  copies_to_take_.clear();
  return {{copies_taken_}};
}

void Stream::release_writer() noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  if (!copies_to_take_.empty()) return mailbox_->post(*this, kWrite);
  commands &= ~unsigned{kAbort};  // A late abort must not apply to the next part.
  writer_.wakeup.set_and_notify(writer_.is_answered);
}

void Stream::hang_up() noexcept {
  const auto guard = mailbox_ ? std::unique_lock{mailbox_->mutex()} : std::unique_lock<Mutex>{};
  has_hung_up_ = true;
  if (is_in_handler_) apply_hang_up();
}

void Stream::apply_hang_up() noexcept {
  context.hang_up();
  if (context.on_hang_up() == OnHangUp::kLetFinish && !context.has_ended()) mailbox_->post(*this, kAbandoned);
}

void Stream::recycle() noexcept {
  is_bulky_ |= fields.capacity() + reply.body.capacity() + reply.headers.capacity() + state.bytes_read +
                   received_.capacity() + copies_taken_.capacity() >
               kMaxLeanBytes;
  reset();
  recycle_buffers();
  fields.recycle();
  head_permit.resize(0);
  window_permit.resize(0);
  for (std::string* bytes : {&arriving, &received_, &copies_to_take_, &copies_taken_}) clear_for_pool(*bytes);
  position_ = 0;
  state = {};
  mailbox_ = nullptr;
  has_hung_up_ = false;
  output_shut_by_.store({}, std::memory_order_relaxed);
}

void Stream::reuse() noexcept {
  reuse_buffers();
  fields.reuse();
}

// --- On the stream's own fiber ---

void Stream::on_handler_start() {
  body_left_ = max_body_size();
  body_deadline_.restart();
  const std::scoped_lock guard{mailbox_->mutex()};
  if (context.deadline() != kNever) mailbox_->post(*this, kDeadline);
  is_in_handler_ = true;
  if (has_hung_up_) apply_hang_up();
}

// The connection sends the reply, and records the request after its last frame.
std::optional<int> Stream::send_reply() noexcept {
  stop_following();
  if (!writer_.is_answered) outwait_output();
  progress.timing.enter(Phase::kQueued, now());
  if (!context.has_helpers()) {
    post_done();
    return std::nullopt;
  }
  // If the stream were used again, a view that a helper has captured would show another client's bytes.
  const ConnectionTable::Hold hold{protocol_.connections};
  is_shared_.store(true);
  post_done();
  context.join_helpers(kNever);
  protocol_.give(*this);
  return std::nullopt;
}

void Stream::post_done() noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  is_in_handler_ = false;
  mailbox_->post(*this, kDone);
}

// --- On any of the request's fibers ---

void Stream::send_command(Command command, Waiting& waiting) noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  waiting.is_answered = false;
  mailbox_->post(*this, command);
}

// After a half-close the connection answers every command at once, so ignoring a hang-up cannot make this
// last.
WaitEnd Stream::await_answer(Waiting& waiting, WaitKind kind, TimePoint deadline) noexcept {
  return waiting.wakeup.wait_until([&] { return waiting.is_answered.load(); }, kind,
                                   Interruptible::kExceptByHangUp, deadline);
}

std::size_t Stream::receive_body(std::span<char> buffer) {
  if (position_ == received_.size() && inflow_ == Inflow::kOpen) receive_more();

  const std::size_t size = received_.copy(buffer.data(), buffer.size(), position_);
  if (size > body_left_) fail_body(kBodyTooLarge);
  position_ += size;
  body_left_ -= size;
  if (size > 0 || inflow_ == Inflow::kEnded) return size;
  if (inflow_ == Inflow::kNoMemory) fail_body(kOutOfMemory);
  if (inflow_ == Inflow::kCutShort) fail_body({400, "The connection ended inside the request's body."});
  throw_if_unwritable();
  throw Cancelled{Cause::kClientGone};
}

void Stream::receive_more() {
  const TimePoint deadline = body_deadline_.begin_wait();
  const bool may_be_silent = progress.is_between_messages;
  send_command(kRead, reader_);
  if (const WaitEnd end = await_answer(reader_, WaitKind::kRead, may_be_silent ? kNever : deadline);
      end != WaitEnd::kReady) {
    const bool was_fed = [this] {
      const std::scoped_lock guard{mailbox_->mutex()};
      return reader_.is_answered.exchange(true);
    }();
    if (!was_fed) end == WaitEnd::kTimeout ? fail_body(kBodyTooSlow) : throw_callers_interruption();
  }
  may_be_silent ? body_deadline_.restart() : body_deadline_.end_wait(received_.size());
}

// gRPC's messages are often small and many. If their writer goes on at once, they share frames and writes.
bool Stream::write_behind(Part part) {
  if (progress.stream_kind != StreamKind::kGrpc || part.size() == 0) return false;
  const std::scoped_lock guard{mailbox_->mutex()};
  if (copies_to_take_.size() + part.size() > kMaxWrittenBehind) return false;
  copies_to_take_.append(part.pieces[0]).append(part.pieces[1]);
  if (writer_.is_answered.exchange(false)) mailbox_->post(*this, kWrite);
  return true;
}

void Stream::write_part(bool is_first, std::string_view more) {
  const Part part{{reply.content(), more}};
  if (!is_first && write_behind(part)) return;
  if (writer_.is_answered || await_output()) {
    part_ = part;
    if (hand_over_output()) return;
  }
  reply.sent += part.size();
  reply.clear_content();
  throw_callers_interruption();
}

void Stream::write_interim(const InterimResponse& interim) {
  interim_ = &interim;
  const bool was_sent = hand_over_output();
  interim_ = nullptr;
  if (!was_sent) throw_callers_interruption();
}

bool Stream::hand_over_output() noexcept {
  send_command(kWrite, writer_);
  return await_output();
}

// False if the caller was interrupted.
bool Stream::await_output() noexcept {
  if (await_answer(writer_, WaitKind::kWrite, kNever) == WaitEnd::kReady) return true;
  // The connection has views of the caller's bytes, so the caller cannot just leave.
  {
    const std::scoped_lock guard{mailbox_->mutex()};
    if (!writer_.is_answered) mailbox_->post(*this, kAbort);
  }
  outwait_output();
  return false;
}

// The connection's write timeout bounds this.
void Stream::outwait_output() noexcept {
  writer_.wakeup.wait_until([this] { return writer_.is_answered.load(); }, WaitKind::kWrite,
                            Interruptible::kNo);
}

void Stream::answer_crash() noexcept {
  const std::scoped_lock guard{mailbox_->mutex()};
  mailbox_->post(*this, kCrashed);
}

void Stream::throw_if_unwritable() {
  const Cause cause = output_shut_by_.load(std::memory_order_relaxed);
  if (cause == Cause{}) return;
  if (cause == Cause::kClientGone) return drop_output_or_throw(*this);
  context.cancel(cause);
  throw Cancelled{cause};
}

}  // namespace weft::detail::http2
