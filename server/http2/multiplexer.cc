#include "server/http2/multiplexer.h"

#include <algorithm>

#include "server/message/status.h"
#include "server/pipeline/hang_up.h"

namespace weft::detail::http2 {
namespace {

using Request = StreamState::Request;
using Response = StreamState::Response;
using Stage = StreamState::Stage;

// A stream begins with the protocol's window of 64 KiB, which is too little for a long round trip. A few
// whose handlers have shown that they read get more.
constexpr std::uint64_t kFirstWindow = std::uint64_t{64} * 1024;
constexpr std::uint64_t kMinReadToWiden = std::uint64_t{32} * 1024;
constexpr std::int32_t kWideWindow = 512 * 1024;
constexpr std::uint32_t kMaxWideWindows = 4;

// How long a client may go on sending a request that has been answered.
constexpr Duration kTimeToStop = 1s;
constexpr std::int32_t kMaxDropped = 8 << 20;

constexpr std::size_t kOneFrame = std::size_t{16} * 1024;

// While memory is short, a client is told to keep this few streams open. The limit then doubles each second.
constexpr std::uint32_t kStreamsWhenShort = 2;
constexpr Duration kStreamLimitStep = 1s;
// A client could otherwise keep a stream for ever by opening its window a byte at a time.
constexpr std::uint64_t kMinProgress = 4096;

// For each stream that a client may have open, this many handlers may be finishing after a reset.
constexpr std::uint64_t kAbandonedPerStream = 10;

constexpr Refusal kHeadTooSlow{408, "The request's head did not arrive in time.", RefusalCause::kSlowHeader};

/// `visit` may move the stream to another list.
template <class Visit>
void for_each_stream(const List<Stream>& streams, Visit visit) {
  for (Stream *stream = streams.front(), *next = nullptr; stream; stream = next) {
    next = List<Stream>::next(*stream);
    visit(*stream);
  }
}

bool has_output(const StreamState& state) noexcept {
  return state.unsent.size() > 0 || state.response == Response::kEnding;
}

// curl 8.14 fails a transfer whose upload it finishes after a successful response has ended. So the end of
// that response waits a moment for an upload that is sure to finish by itself.
bool should_outlast_upload(const Stream& stream) noexcept {
  const StreamState& state = stream.state;
  return state.request == Request::kSending && state.inflow == Inflow::kOpen && stream.reply.status < 300 &&
         stream.head.content_length.value_or(UINT64_MAX) <= kMaxDropped;
}

int status_to_count(const Stream& stream) noexcept {
  const StreamState& state = stream.state;
  if (state.own_status != 0) return state.own_status;
  if (state.stage != Stage::kAnswered) return kClientGoneStatus;
  const bool is_known = state.response == Response::kEnded || stream.progress.outcome == Outcome::kBroken;
  return is_known ? stream.reply.status : kClientGoneStatus;
}

}  // namespace

Multiplexer::Multiplexer(Protocol& protocol, Connection& connection, const ContextHandle& home,
                         FloodGuard& guard)
    : protocol_(protocol),
      environment_(protocol.environment),
      options_(environment_.options),
      connection_(connection),
      home_(home),
      guard_(guard),
      addresses_{connection.peer(), SocketAddress::local_of(connection.transport().socket().fd()),
                 connection.transport().tls() != nullptr},
      mailbox_(connection),
      stream_limit_(options_.max_streams) {
  if (const TlsChannel* tls = connection.transport().tls())
    addresses_.client_certificate = tls->client_certificate;
  codec_.emplace(options_, static_cast<Codec::Events&>(*this));
}

bool Multiplexer::has_only_partial_head() const noexcept {
  return !streams_.empty() && streams_.front() == streams_.back() && waiting_.empty() &&
         streams_.front()->state.stage == Stage::kHeading;
}

// --- Requests ---

// A stream that gets a 503 needs memory too, so under memory pressure further streams are reset before they
// are allocated.
Stream* Multiplexer::on_open(std::int32_t id, bool has_body) {
  if ((open_ >= kStreamsWhenShort && !environment_.heads.has_room_for(0)) ||
      (has_body && uploads_ >= kStreamsWhenShort && !environment_.windows.has_room_for(2 * kFirstWindow))) {
    ++refused_for_memory_;
    if (stream_limit_ > kStreamsWhenShort) codec_->set_stream_limit(stream_limit_ = kStreamsWhenShort);
    connection_.set_alarm(raise_stream_limit_at_ = now_ + kStreamLimitStep);
    return nullptr;
  }
  Stream& stream = protocol_.take_stream();
  ++open_;
  if (has_body) {
    stream.state.is_upload = true;
    ++uploads_;
  }
  stream.state.id = id;
  stream.state.opened = now_;
  stream.progress.arrived = arrived_;
  streams_.push_back(stream);
  extend_deadline(stream, options_.header_timeout);
  was_used_ = true;
  return &stream;
}

void Multiplexer::on_head(Stream& stream, bool has_body) {
  StreamState& state = stream.state;
  if (state.is_cut) return;
  stream.progress.refusal = stream.fields.finish(stream.head, has_body);
  stream.head_permit.resize(stream.fields.capacity());
  stream.progress.arrived = arrived_;
  state.is_head_request = stream.head.method == "HEAD";
  if (has_body && stream.head.expects_continue) state.request = Request::kAwaitingContinue;
  state.due = kNever;
  state.stage = Stage::kWaiting;
  streams_.remove(stream);
  waiting_.push_back(stream);
}

// A client may fill every stream's first window unasked, so a large body gets all of that window or nothing.
bool Multiplexer::has_room_for(Stream& stream, std::size_t size) noexcept {
  const std::uint64_t received = stream.state.bytes_received += size;
  if (received <= MemoryPermit::kFree || received - size > MemoryPermit::kFree) return true;
  return stream.window_permit.try_resize(
      2 * std::min(stream.head.content_length.value_or(kFirstWindow), kFirstWindow));
}

void Multiplexer::on_data(Stream& stream, std::string_view data) {
  StreamState& state = stream.state;
  if (state.is_cut || state.stage == Stage::kAnswered) return;
  if (state.inflow != Inflow::kOpen) return;
  if (has_room_for(stream, data.size())) {
    stream.arriving.append(data);
  } else {
    std::string{}.swap(stream.arriving);
    state.inflow = Inflow::kNoMemory;
  }
  feed(stream);
}

void Multiplexer::on_data_frame_end(std::size_t frame_size, std::size_t body_size) {
  guard_.credit_received(frame_size, body_size);
}

void Multiplexer::on_request_end(Stream& stream) {
  stream.state.request = Request::kEnded;
  if (stream.state.inflow == Inflow::kOpen) stream.state.inflow = Inflow::kEnded;
  feed(stream);
  end_held_response(stream);
}

// The window reopens only by what the handler has read, so a stream never holds more than one window.
void Multiplexer::feed(Stream& stream) {
  StreamState& state = stream.state;
  if (state.stage != Stage::kRunning) return;
  const std::size_t size = stream.feed_reader();
  state.bytes_read += size;
  if (size == 0 || state.inflow != Inflow::kOpen) return;
  if (!state.has_wide_window && state.bytes_read >= kMinReadToWiden && wide_windows_ < kMaxWideWindows &&
      environment_.windows.has_room_for(Bytes{8} * kWideWindow)) {
    state.has_wide_window = true;
    ++wide_windows_;
    stream.window_permit.resize(2 * std::uint64_t{kWideWindow});
    codec_->set_window(stream, kWideWindow);
  }
  codec_->acknowledge(stream, size);
}

void Multiplexer::launch() {
  while (!waiting_.empty() && running_ < options_.max_streams) {
    Stream& stream = *waiting_.front();
    // Waiting behind the client's own resets is no sign that the server is overloaded.
    if (was_full_) stream.progress.arrived = now_;
    stream.launch(mailbox_, home_, addresses_);
    stream.state.stage = Stage::kRunning;
    ++running_;
    waiting_.remove(stream);
    streams_.push_back(stream);
  }
  was_full_ = !waiting_.empty();
}

// --- Responses ---

void Multiplexer::read_mail(ResponseFields& fields) {
  for (Mailbox::Message message = mailbox_.take(); message.sender; message = mailbox_.take()) {
    auto& stream = static_cast<Stream&>(*message.sender);
    StreamState& state = stream.state;
    if ((message.commands & kCrashed) != 0 && !state.is_cut)
      state.has_started() ? reset(stream, NGHTTP2_INTERNAL_ERROR)
                          : answer_for(stream, kHandlerFailed, fields);
    if ((message.commands & kDone) != 0) {
      note_done(stream);
      finish(stream, fields);
      continue;
    }
    if ((message.commands & kAbandoned) != 0) set_aside(stream);
    if ((message.commands & kWrite) != 0) write(stream, fields);
    if ((message.commands & kAbort) != 0 && state.has_writer) reset(stream, NGHTTP2_INTERNAL_ERROR);
    if ((message.commands & kDeadline) != 0)
      connection_.set_alarm(state.times_out_at = stream.time_for_504());
    if ((message.commands & kRead) != 0) {
      send_continue(stream, fields);
      feed(stream);
    }
  }
}

void Multiplexer::send_continue(Stream& stream, ResponseFields& fields) {
  StreamState& state = stream.state;
  if (state.request != Request::kAwaitingContinue) return;
  state.request = Request::kSending;
  if (state.has_started() || state.is_cut) return;
  ++state.heads_unsent;
  codec_->send_interim(stream, fields.of_continue());
}

void Multiplexer::write(Stream& stream, ResponseFields& fields) {
  StreamState& state = stream.state;
  const Part part = stream.take_part();
  if (state.is_cut) return stream.release_writer();
  state.has_writer = true;
  if (const InterimResponse* interim = stream.interim()) {
    ++state.heads_unsent;
    return codec_->send_interim(stream, fields.of(*interim));
  }
  if (!state.has_started()) {
    // The handler may yet read the body, and no interim response can follow this one.
    if (stream.reply.status < 300) send_continue(stream, fields);
    start_response(stream, fields.of(stream.reply, false, state.is_head_request), !state.is_head_request);
    state.drops_parts = state.is_head_request || !status_allows_body(stream.reply.status);
  }
  if (!state.drops_parts) queue(stream, part, false);
  release_writer_if_done(stream);
}

void Multiplexer::finish(Stream& stream, ResponseFields& fields) {
  StreamState& state = stream.state;
  const ResponseState& reply = stream.reply;
  wants_close_ |= reply.wants_close;
  if (state.is_cut || state.response == Response::kEnded) return;
  if (stream.progress.outcome != Outcome::kAnswered)
    return reset(stream,
                 stream.progress.outcome == Outcome::kBroken ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);

  const bool allows_body = !state.is_head_request && status_allows_body(reply.status);
  const std::string_view content = allows_body ? reply.content() : std::string_view{};
  const bool was_started = state.has_started();
  const bool stays_open = should_outlast_upload(stream);
  if (allows_body && !reply.trailers.empty()) state.trailers = &reply.trailers;
  const bool has_data = stays_open || !content.empty() || state.trailers;
  if (!was_started) start_response(stream, fields.of(reply, true, state.is_head_request), has_data);
  if (was_started || has_data) queue(stream, {{content}}, !stays_open);
  if (stays_open) outlast_upload(stream);
}

void Multiplexer::outlast_upload(Stream& stream) {
  codec_->set_window(stream, kMaxDropped);
  stream.state.ends_by = later(now_, std::min(kTimeToStop, options_.body_timeout));
  connection_.set_alarm(stream.state.ends_by);
}

void Multiplexer::end_held_response(Stream& stream) {
  StreamState& state = stream.state;
  if (std::exchange(state.ends_by, kNever) != kNever && !state.is_cut) queue(stream, state.unsent, true);
}

// The handler may still be running, so this leaves the reply alone.
void Multiplexer::answer_for(Stream& stream, Refusal refusal, ResponseFields& fields) {
  StreamState& state = stream.state;
  cut(stream, Cause::kDeadline);
  state.own_status = refusal.status;
  const ResponseState& response = stream.make_substitute(refusal);
  const bool has_body =
      !state.is_head_request && status_allows_body(response.status) && !response.hides_status;
  if (has_body && !response.trailers.empty()) state.trailers = &response.trailers;
  start_response(stream, fields.of(response, true, state.is_head_request), has_body);
  if (has_body) queue(stream, {{response.content()}}, true);
}

void Multiplexer::start_response(Stream& stream, std::span<const nghttp2_nv> head, bool has_body) {
  stream.state.response = Response::kSending;
  ++stream.state.heads_unsent;
  codec_->respond(stream, head, has_body);
}

void Multiplexer::queue(Stream& stream, Part part, bool is_last) {
  StreamState& state = stream.state;
  state.unsent = part;
  if (is_last) state.response = Response::kEnding;
  if (!has_output(state)) return;
  extend_deadline(stream, options_.write_timeout);
  const bool takes_turns = !is_last || part.size() > kOneFrame;
  if (takes_turns && !std::exchange(state.is_interleaved, true)) codec_->interleave(stream);
  if (state.heads_unsent == 0) codec_->resume(stream);
}

void Multiplexer::on_head_sent(Stream& stream) {
  --stream.state.heads_unsent;
  release_writer_if_done(stream);
}

void Multiplexer::on_data_sent(Stream& stream, std::size_t size) {
  StreamState& state = stream.state;
  guard_.credit_sent(size, state.unsent.size() == 0);
  state.bytes_taken += size;
  if (state.unsent.size() > 0 && state.bytes_taken < kMinProgress) return;
  last_progress_ = now_;
  state.bytes_taken = 0;
  state.due = has_output(state) ? later(now_, options_.write_timeout) : kNever;
  release_writer_if_done(stream);
}

void Multiplexer::release_writer_if_done(Stream& stream) noexcept {
  StreamState& state = stream.state;
  if (!state.has_writer || state.heads_unsent > 0 || state.unsent.size() > 0) return;
  state.has_writer = false;
  stream.release_writer();
}

void Multiplexer::on_response_end(Stream& stream) {
  stream.state.response = Response::kEnded;
  stream.state.due = kNever;
  guard_.credit_response();
  if (stream.state.request != Request::kEnded) leave_rest_of_request(stream);
}

// A reset is allowed now, but some clients, curl 7.88 among them, then lose the response. So they get a
// moment to see an error and stop, or to finish after a success.
void Multiplexer::leave_rest_of_request(Stream& stream) {
  const StreamState& state = stream.state;
  if (state.stage == Stage::kAnswered && stream.reply.status < 300) codec_->set_window(stream, kMaxDropped);
  leftovers_.push_back({state.id, later(now_, std::min(kTimeToStop, options_.body_timeout))});
  connection_.set_alarm(leftovers_.back().due);
  codec_->disown(stream);
  on_close(stream);
}

// --- Time ---

void Multiplexer::extend_deadline(Stream& stream, Duration timeout) noexcept {
  stream.state.due = later(now_, timeout);
  connection_.set_alarm(stream.state.due);
}

bool Multiplexer::expire(ResponseFields& fields, bool is_socket_full) {
  std::erase_if(leftovers_, [&](Leftover each) {
    each.due > now_ ? connection_.set_alarm(each.due) : codec_->stop_request(each.id);
    return each.due <= now_;
  });
  if (leftovers_.empty()) leftovers_.shrink_to_fit();
  if (now_ >= raise_stream_limit_at_) {
    stream_limit_ = stream_limit_ > options_.max_streams / 2 ? options_.max_streams : 2 * stream_limit_;
    codec_->set_stream_limit(stream_limit_);
    raise_stream_limit_at_ = stream_limit_ < options_.max_streams ? now_ + kStreamLimitStep : kNever;
  }
  connection_.set_alarm(raise_stream_limit_at_);

  const bool is_moving =
      codec_->has_connection_window() || later(last_progress_, options_.write_timeout) > now_;
  bool can_go_on = true;
  for_each_stream(streams_, [&](Stream& stream) {
    StreamState& state = stream.state;
    state.ends_by > now_ ? connection_.set_alarm(state.ends_by) : end_held_response(stream);
    if (state.times_out_at > now_) {
      connection_.set_alarm(state.times_out_at);
    } else if (state.stage == Stage::kRunning && !state.has_started() && !state.is_cut &&
               stream.context.has_ended()) {
      answer_for(stream, kTimedOut, fields);
    }
    if (state.due > now_) return connection_.set_alarm(state.due);
    if (state.stage == Stage::kHeading) {
      can_go_on = false;  // No other frame may come before the rest of this head.
      on_refusal(kHeadTooSlow.cause);
      stream.fields.finish(stream.head, false);
      stream.progress.refusal = kHeadTooSlow;
      stream.set_addresses(addresses_);
      protocol_.pipeline.mark_malformed(stream);
      state.is_head_request = stream.head.method == "HEAD";
      answer_for(stream, kHeadTooSlow, fields);
    } else if (is_socket_full || (is_moving && codec_->has_window(stream))) {
      // The stream waits only for its share of the output, or for the socket, which has its own timeout.
      extend_deadline(stream, options_.write_timeout);
    } else {
      on_refusal(RefusalCause::kSlowReader);
      reset(stream, NGHTTP2_CANCEL);
    }
  });
  return can_go_on;
}

// --- Endings ---

void Multiplexer::hang_up() {
  const auto tell = [&](Stream& stream) {
    stream.hang_up();
    if (stream.state.inflow == Inflow::kOpen) stream.state.inflow = Inflow::kCutShort;
    feed(stream);
  };
  for_each_stream(streams_, tell);
  for_each_stream(waiting_, tell);
}

void Multiplexer::drop_stalled() {
  for_each_stream(streams_, [&](Stream& stream) {
    if (has_output(stream.state) || stream.state.stage == Stage::kHeading) reset(stream, NGHTTP2_CANCEL);
    end_held_response(stream);
  });
}

void Multiplexer::reset(Stream& stream, nghttp2_error_code code) {
  cut(stream, Cause::kClientGone);
  if (stream.state.is_open) codec_->reset(stream, code);
}

void Multiplexer::cut(Stream& stream, Cause cause) noexcept {
  StreamState& state = stream.state;
  // A response that was held open for its request lacks only its end.
  if (!state.is_cut && state.ends_by != kNever && state.heads_unsent == 0 && state.unsent.size() == 0)
    state.response = Response::kEnded;
  if (state.response == Response::kEnding) state.response = Response::kSending;
  state.unsent = {};
  state.due = kNever;
  if (std::exchange(state.is_cut, true) || state.stage == Stage::kAnswered) return;
  if (state.inflow == Inflow::kOpen) state.inflow = Inflow::kGone;
  stream.shut_output(cause);
  stream.hang_up();
  if (state.stage != Stage::kRunning) return;
  state.bytes_read += stream.feed_reader();
  if (std::exchange(state.has_writer, false)) stream.release_writer();
}

void Multiplexer::on_close(Stream& stream) noexcept {
  StreamState& state = stream.state;
  if (!std::exchange(state.is_open, false)) return;
  if (!state.has_started()) guard_.note_early_reset(now_ - state.opened);
  cut(stream, Cause::kClientGone);
  if (state.stage == Stage::kRunning || must_run_after_reset(stream)) return;
  (state.stage == Stage::kWaiting ? waiting_ : streams_).remove(stream);
  spent_.push_back(stream);
}

// Whether a request runs must not depend on whether its reset came in the same read.
bool Multiplexer::must_run_after_reset(const Stream& stream) const noexcept {
  return stream.state.stage == Stage::kWaiting && stream.state.inflow == Inflow::kEnded &&
         !stream.progress.refusal && !is_read_only(stream.head.method) &&
         open_ <= kAbandonedPerStream * options_.max_streams;
}

// Past the bound the handler keeps its place, so that later streams wait and none is stopped halfway.
void Multiplexer::set_aside(Stream& stream) noexcept {
  StreamState& state = stream.state;
  if (!state.is_cut || state.is_abandoned || abandoned_ >= kAbandonedPerStream * options_.max_streams) return;
  state.is_abandoned = true;
  ++abandoned_;
  --running_;
}

void Multiplexer::on_refusal(RefusalCause cause) {
  if (cause == RefusalCause::kStreamLimit && refused_for_memory_ > 0) {
    --refused_for_memory_;
    cause = RefusalCause::kMemory;
  }
  environment_.refusals.count(cause);
}

void Multiplexer::note_done(Stream& stream) noexcept {
  --(stream.state.is_abandoned ? abandoned_ : running_);
  stream.state.stage = Stage::kAnswered;
  stream.progress.timing.enter(Phase::kClient, recent_time());
  if (stream.state.is_open) return;
  streams_.remove(stream);
  spent_.push_back(stream);
}

void Multiplexer::close() noexcept {
  codec_.reset();
  for_each_stream(streams_, [this](Stream& stream) { on_close(stream); });
  while (Stream* stream = waiting_.pop_front()) spent_.push_back(*stream);
}

void Multiplexer::collect() noexcept {
  for (Mailbox::Message message = mailbox_.take(); message.sender; message = mailbox_.take()) {
    auto& stream = static_cast<Stream&>(*message.sender);
    if ((message.commands & kWrite) != 0) {
      stream.take_part();
      stream.release_writer();
    }
    if ((message.commands & kRead) != 0) stream.feed_reader();
    if ((message.commands & kDone) != 0) note_done(stream);
  }
}

void Multiplexer::retire() noexcept {
  while (Stream* stream = spent_.pop_front()) {
    --open_;
    if (stream->state.is_upload) --uploads_;
    if (stream->state.has_wide_window) --wide_windows_;
    record(*stream);
    protocol_.give(*stream);
  }
}

void Multiplexer::record(Stream& stream) noexcept {
  const StreamState& state = stream.state;
  if (state.stage == Stage::kHeading && state.own_status == 0) return;  // It never became a request.
  if (state.stage == Stage::kAnswered) return protocol_.pipeline.record(stream, status_to_count(stream));
  stream.set_addresses(addresses_);
  protocol_.pipeline.record_unserved(stream, status_to_count(stream));
}

}  // namespace weft::detail::http2
