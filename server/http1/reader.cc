#include "server/http1/reader.h"

#include <algorithm>

namespace weft::detail {
namespace {

// The buffer starts small, since a request that waits keeps it, and grows when a read fills it.
constexpr std::size_t kFirstCapacity = 512;
constexpr std::size_t kAmpleCapacity = std::size_t{32} * 1024;
constexpr std::size_t kRoomForChunks = 8192;
constexpr std::uint64_t kMaxSkipped = std::uint64_t{256} * 1024;

// Small steps at first, so that a browser's WebSocket does not keep much more than its handshake took.
constexpr std::size_t next_capacity(std::size_t capacity) noexcept {
  return std::max((capacity < 4 * kFirstCapacity ? 2 : 4) * capacity, kFirstCapacity);
}

}  // namespace

Reader::Head Reader::poll_head(Transport& transport) {
  refusal_ = {};
  chunks_.reset();
  body_left_ = 0;
  parser_.restart();
  for (Head head = unread().empty() ? Head::kNone : parse_head();; head = parse_head()) {
    if (head != Head::kNone && head != Head::kPartial) return head;
    const IoResult result = transport.try_read(room_for_head());
    if (result.would_block()) return head;
    if (result.size == 0) return head == Head::kNone ? Head::kClosed : head;
    buffer_.grow_by(result.size);
    was_filled_ = buffer_.room().empty();
    if (unread().find_first_not_of("\r\n") == std::string_view::npos) return parse_head();
  }
}

Reader::Head Reader::await_head(Transport& transport, TimePoint deadline) {
  // While it waits, the connection holds a stack and all that it has read.
  for (MemoryPermit permit{heads_};;) {
    const std::span<char> room = room_for_head();
    if (!permit.try_resize(kRequestBytes + buffer_.capacity() +
                           head_.headers.capacity() * sizeof(http::Header)))
      return refuse(kOutOfMemory);
    const IoResult result = transport.read(room, deadline);
    if (result.error == ETIMEDOUT)
      return refuse({408, "The request's head did not arrive in time.", RefusalCause::kSlowHeader});
    if (result.error != 0) return Head::kClosed;
    if (result.size == 0) return refuse({400, "The connection ended inside the request's head."});
    buffer_.grow_by(result.size);
    if (const Head head = parse_head(); head != Head::kPartial) return head;
  }
}

Reader::Head Reader::parse_head() {
  // Empty lines before a request are skipped (RFC 9112, section 2.2), and do not begin one.
  while (unread().starts_with('\r') || unread().starts_with('\n')) ++position_;
  if (unread().empty()) return Head::kNone;
  const std::string_view input = unread().substr(0, options_.max_header_size);
  switch (parser_.parse(input)) {
    case RequestParser::State::kIncomplete:
      if (input.size() < options_.max_header_size) return Head::kPartial;
      refusal_ = RequestParser::too_large(input);
      refusal_.cause = RefusalCause::kHeaderSize;
      return Head::kRefused;
    case RequestParser::State::kRefused:
      return refuse(parser_.refusal());
    case RequestParser::State::kComplete:
      break;
  }
  // Chunks are read in behind the head, which cannot move once the handler has seen it.
  if (!head_.content_length && buffer_.capacity() < position_ + parser_.head_size() + kRoomForChunks) {
    buffer_.erase(0, std::exchange(position_, 0));
    buffer_.reserve(parser_.head_size() + kRoomForChunks);
    parser_.restart();
    return parse_head();
  }
  head_end_ = position_ += parser_.head_size();
  return Head::kReady;
}

// A head is parsed afresh whenever it moves. That happens only a few times, as the buffer grows quickly.
std::span<char> Reader::room_for_head() {
  const bool grows = (std::exchange(was_filled_, false) && buffer_.capacity() < kAmpleCapacity) ||
                     unread().size() == buffer_.capacity();
  if (position_ > 0 || grows) {
    if (!unread().empty()) parser_.restart();
    buffer_.erase(0, std::exchange(position_, 0));
    if (grows) buffer_.reserve(next_capacity(buffer_.capacity()));
  }
  return buffer_.room();
}

Reader::Head Reader::refuse(Refusal refusal) noexcept {
  refusal_ = refusal;
  return Head::kRefused;
}

void Reader::begin_body(std::uint64_t max_size) noexcept {
  body_deadline_.restart();
  body_left_ = head_.content_length.value_or(max_size);
  if (!head_.content_length) chunks_.emplace(options_.max_header_size);
}

std::size_t Reader::read_body(Transport& transport, std::span<char> buffer) {
  if (is_body_done()) return 0;
  return chunks_ ? read_chunked(transport, buffer) : read_sized(transport, buffer);
}

// What is not yet buffered goes straight to the caller.
std::size_t Reader::read_sized(Transport& transport, std::span<char> buffer) {
  buffer = buffer.first(std::min<std::uint64_t>(buffer.size(), body_left_));
  std::size_t size = unread().copy(buffer.data(), buffer.size());
  position_ += size;
  if (size == 0) size = receive_body(transport, buffer);
  body_left_ -= size;
  return size;
}

std::size_t Reader::read_chunked(Transport& transport, std::span<char> buffer) {
  for (;;) {
    const auto [consumed, produced] = chunks_->decode(unread(), buffer);
    position_ += consumed;
    if (chunks_->state() == ChunkDecoder::State::kMalformed)
      fail_body({400, "The body's chunks are malformed."});
    if (chunks_->state() == ChunkDecoder::State::kBloated)
      fail_body({400, "The body's chunk extensions or trailers are too large."});
    if (produced > body_left_) fail_body(kBodyTooLarge);
    body_left_ -= produced;
    if (produced > 0 || is_body_done()) return produced;
    if (!unread().empty()) continue;
    buffer_.truncate(position_ = head_end_);
    buffer_.grow_by(receive_body(transport, buffer_.room()));
  }
}

std::size_t Reader::receive_body(Transport& transport, std::span<char> buffer) {
  const IoResult result = transport.read(buffer, body_deadline_.begin_wait());
  body_deadline_.end_wait(result.size);
  if (result.size > 0) return result.size;
  if (result.error == 0) fail_body({400, "The connection ended inside the request's body."});
  if (result.error == ETIMEDOUT) fail_body(kBodyTooSlow);
  if (result.error == ECANCELED) throw_if_cancelled();
  throw Cancelled{Cause::kClientGone};
}

void Reader::fail_body(Refusal refusal) {
  refusal_ = refusal;
  throw http::Error{refusal.status, std::string{refusal.message}};
}

bool Reader::can_skip_body() const noexcept {
  return !refusal_ && (is_body_done() || (!chunks_ && body_left_ <= kMaxSkipped));
}

bool Reader::skip_body(Transport& transport) {
  const TimePoint deadline = deadline_after(options_.body_timeout);
  for (;;) {
    const std::size_t size = std::min<std::uint64_t>(unread().size(), body_left_);
    position_ += size;
    body_left_ -= size;
    if (body_left_ == 0) return true;
    was_filled_ = buffer_.room().empty();
    const IoResult result = transport.read(room_for_head(), deadline);
    if (result.size == 0) return false;
    buffer_.grow_by(result.size);
  }
}

void Reader::recycle() noexcept {
  position_ = 0;
  buffer_.recycle();
}

}  // namespace weft::detail
