#include "server/http2/session.h"

#include <algorithm>

namespace weft::detail::http2 {
namespace {

// What one pass writes, and so about the most that waits in memory for a full socket.
constexpr std::size_t kOutputPerPass = std::size_t{64} * 1024;

// How long a client has to acknowledge the first GOAWAY.
constexpr Duration kWarningTime = 1s;
constexpr Duration kReadRetry = 100ms;
// The next request then pays for a few page faults.
constexpr Duration kQuietBeforeTrim = 500ms;
// What a trim gives back, and the next pass takes again.
constexpr std::size_t kTrimmedMemory = std::size_t{16} * 1024;

}  // namespace

Session::Session(Protocol& protocol, Connection& connection)
    : connection_(connection),
      transport_(connection.transport()),
      protocol_(protocol),
      environment_(protocol.environment),
      began_(now()),
      home_(environment_.context.make_child()),
      guard_(environment_.options, began_),
      writer_(connection, home_, environment_.options.write_timeout),
      streams_(protocol, connection, home_, guard_) {}

bool Session::advance(bool has_alarm_rung) noexcept {
  if (is_open()) {
    try {
      std::unique_ptr<Workspace> workspace = protocol_.take_workspace();
      serve(has_alarm_rung, *workspace);
      protocol_.give(std::move(workspace));
    } catch (const std::bad_alloc&) {
      environment_.refusals.count(RefusalCause::kMemory);
      end(Manner::kAbort);
    }
  }
  if (is_open()) {
    if ((!is_input_over_ && !lacks_memory_ && transport_.has_input()) ||
        (has_more_output_ && !writer_.is_busy()))
      connection_.post();
    return true;
  }

  if (phase_ == Phase::kEnding && !writer_.is_busy()) close_socket();
  streams_.collect();
  streams_.retire();
  update_activity();
  return phase_ != Phase::kClosed || !streams_.empty();
}

void Session::serve(bool has_alarm_rung, Workspace& workspace) {
  const std::string_view input = read(workspace);
  if (!is_open()) return;
  now_ = now();
  if (is_trimmed()) {
    if (lacks_memory_ && phase_ == Phase::kServing && !environment_.is_draining()) {
      // Nothing was read. Thousands may be waiting like this, so it is restored only if it must close.
      if (!connection_.stay_idle(false)) terminate(NGHTTP2_NO_ERROR, Manner::kClose, workspace);
      return;
    }
    trim_at_ = now_ + kQuietBeforeTrim;
    environment_.memory.note(kTrimmedMemory);
  }
  streams_.set_times(now_, std::max(transport_.socket().last_input(), began_));
  if (!input.empty()) receive(input, workspace);
  if (!is_open()) return;
  streams_.read_mail(workspace.fields);
  advance_goaway();
  if (has_alarm_rung) expire_streams(workspace);
  if (!is_open()) return;
  write(workspace);
  streams_.launch();  // Even if the write has failed, since these requests have arrived.
  if (writer_.error() != 0) return end(Manner::kAbort);
  streams_.retire();
  end_if_finished(workspace);
}

// One read a pass, so that the streams which it brings run before the next.
std::string_view Session::read(Workspace& workspace) {
  if (is_input_over_) return {};
  // What one read can make the server allocate is bounded.
  lacks_memory_ = transport_.has_input() && environment_.memory.is_exhausted();
  if (lacks_memory_) {
    connection_.set_alarm(now() + kReadRetry);
    return {};
  }
  const IoResult result = transport_.try_read(workspace.input);
  if (result.size > 0 || result.would_block()) return {workspace.input.data(), result.size};
  is_input_over_ = true;
  result.error == 0 ? streams_.hang_up() : end(Manner::kAbort);
  return {};
}

void Session::receive(std::string_view input, Workspace& workspace) {
  Codec& codec = streams_.codec();
  guard_.charge(input, now_);
  const Codec::Input verdict = codec.receive(input);
  if (verdict == Codec::Input::kNotHttp2) {
    terminate(NGHTTP2_PROTOCOL_ERROR, Manner::kLinger, workspace);
  } else if (verdict == Codec::Input::kExcessive || guard_.is_flooded(codec.frames_queued())) {
    environment_.refusals.count(RefusalCause::kFlood);
    terminate(NGHTTP2_ENHANCE_YOUR_CALM, Manner::kAbort, workspace);
  }
}

void Session::advance_goaway() {
  if (phase_ == Phase::kServing &&
      (environment_.is_draining() || connection_.is_too_old(now_) || streams_.wants_close())) {
    phase_ = Phase::kWarned;
    streams_.codec().warn_of_end();
    warning_ends_ = now_ + kWarningTime;
  }
  // The final GOAWAY must be written at once, or a stream that it excludes could be served meanwhile.
  if (phase_ == Phase::kWarned && (streams_.codec().has_client_heard() || now_ >= warning_ends_) &&
      !writer_.is_busy()) {
    phase_ = Phase::kLeaving;
    streams_.codec().go_away();
  }
  is_input_over_ |= environment_.context.has_ended();
}

void Session::expire_streams(Workspace& workspace) {
  if (streams_.expire(workspace.fields, writer_.is_busy())) return;
  write(workspace);
  terminate(NGHTTP2_NO_ERROR, Manner::kClose, workspace);
}

void Session::write(Workspace& workspace) {
  // Frames that are queued meanwhile are written in the pass that follows the end of the helper.
  has_more_output_ = writer_.is_busy();
  if (has_more_output_) return;
  if (writer_.error() == 0) {
    has_more_output_ = streams_.codec().produce(workspace.output, kOutputPerPass);
    if (is_input_over_ && !has_more_output_) {
      streams_.drop_stalled();
      has_more_output_ = streams_.codec().produce(workspace.output, kOutputPerPass);
    }
    if (!workspace.output.empty()) trim_at_ = now_ + kQuietBeforeTrim;
    writer_.send(workspace.output.view());
    workspace.output.clear();
  }
}

void Session::end_if_finished(Workspace& workspace) {
  if (!streams_.has_only_partial_head()) evictable_.reset();
  const bool was_served = update_activity();
  if (!evictable_ && streams_.has_only_partial_head()) evictable_.emplace(connection_);
  if (streams_.codec().is_over()) return end(is_input_over_ ? Manner::kClose : Manner::kLinger);
  if (phase_ == Phase::kWarned && now_ < warning_ends_) connection_.set_alarm(warning_ends_);
  if (is_active_) return;
  if (is_input_over_) return terminate(NGHTTP2_NO_ERROR, Manner::kClose, workspace);
  if (phase_ != Phase::kServing || connection_.stay_idle(was_served)) return trim_when_quiet();
  // A drain that began during this pass is to be graceful too.
  environment_.is_draining() ? connection_.post() : terminate(NGHTTP2_NO_ERROR, Manner::kClose, workspace);
}

// More idle sessions fit in memory than untrimmed ones. So if all wake at once, as in a drain, those that
// find memory short are trimmed again at once.
void Session::trim_when_quiet() noexcept {
  if (has_more_output_ || (now_ < trim_at_ && !environment_.memory.is_short()))
    return connection_.set_alarm(trim_at_);
  streams_.codec().trim();
  trim_at_ = kNever;
}

// Reports activity to the Connection, which keeps the idle time. True if an idle period has just begun.
bool Session::update_activity() noexcept {
  const bool is_active = !streams_.empty() || writer_.is_busy();
  const bool was_used = streams_.was_used();
  const bool was_active = std::exchange(is_active_, is_active);
  if (!was_active && (is_active || was_used)) connection_.begin_request();
  if (is_active != was_active) protocol_.pipeline.counters().note_connection(is_active);
  if (is_active || !(was_active || was_used)) return false;
  connection_.end_request(now_);
  return true;
}

void Session::terminate(nghttp2_error_code code, Manner manner, Workspace& workspace) {
  if (!is_open()) return;
  streams_.codec().terminate(code);
  write(workspace);
  end(writer_.error() != 0 ? Manner::kAbort : manner);
}

void Session::end(Manner manner) noexcept {
  if (!is_open()) return;
  phase_ = Phase::kEnding;
  manner_ = manner;
  evictable_.reset();
  streams_.close();
  streams_.retire();
  if (manner == Manner::kAbort && writer_.is_busy()) home_.end(Cause::kExplicit);
}

void Session::close_socket() noexcept {
  phase_ = Phase::kClosed;
  if (writer_.error() == ETIMEDOUT) environment_.refusals.count(RefusalCause::kSlowReader);
  if (writer_.error() != 0) {
    transport_.reset_on_close();
  } else if (manner_ == Manner::kLinger && !is_on_reserve_stack()) {
    // A client goes on sending WINDOW_UPDATEs for as long as it reads.
    connection_.linger();
  }
  connection_.close_socket();
}

}  // namespace weft::detail::http2
