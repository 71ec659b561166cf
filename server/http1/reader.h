#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/http/server.h>

#include "server/http1/chunk_decoder.h"
#include "server/http1/request_parser.h"
#include "server/message/buffer.h"
#include "server/message/min_rate_deadline.h"
#include "server/transport/transport.h"

namespace weft::detail {

/// Reads HTTP/1 requests, heads and bodies alike, through one buffer.
///
/// A head stays where it is until the next is read, since the handler has views of it.
class Reader {
 public:
  enum class Head {
    kNone,     ///< No byte of a head has arrived.
    kPartial,  ///< Flush pending responses, and then call await_head().
    kReady,
    kRefused,
    kClosed,
  };

  Reader(RequestHead& head, const http::ServerOptions& options, MemoryUse& heads) noexcept
      : head_(head), options_(options), heads_(heads), parser_(head), body_deadline_(options) {}

  /// Parses a head from the input that has already arrived. It never waits.
  Head poll_head(Transport& transport);
  /// Waits for the rest of a partial head.
  Head await_head(Transport& transport, TimePoint deadline);

  /// Why the head was refused, or the body failed.
  Refusal refusal() const noexcept { return refusal_; }

  void begin_body(std::uint64_t max_size) noexcept;
  /// As Request::read.
  std::size_t read_body(Transport& transport, std::span<char> buffer);
  bool is_body_done() const noexcept {
    return chunks_ ? chunks_->state() == ChunkDecoder::State::kDone : body_left_ == 0;
  }
  /// Whether what the handler left unread is little enough to read past.
  bool can_skip_body() const noexcept;
  /// False if that failed.
  bool skip_body(Transport& transport);

  /// Bytes after the current request's head that no call has taken.
  /// About what the head that is ready takes.
  std::size_t head_memory() const noexcept {
    return parser_.head_size() + head_.headers.size() * sizeof(http::Header);
  }
  std::string_view unread() const noexcept {
    return {buffer_.view().data() + position_, buffer_.size() - position_};
  }
  /// Gives an idle reader the bytes that another reader had not consumed.
  void adopt(std::string_view bytes) { buffer_.append(bytes); }

  void recycle() noexcept;
  void reuse() noexcept { buffer_.reuse(); }

 private:
  Head parse_head();
  std::span<char> room_for_head();
  Head refuse(Refusal refusal) noexcept;
  std::size_t read_sized(Transport& transport, std::span<char> buffer);
  std::size_t read_chunked(Transport& transport, std::span<char> buffer);
  std::size_t receive_body(Transport& transport, std::span<char> buffer);
  [[noreturn]] void fail_body(Refusal refusal);

  RequestHead& head_;
  const http::ServerOptions& options_;
  MemoryUse& heads_;
  RequestParser parser_;
  MinRateDeadline body_deadline_;
  Buffer buffer_;
  std::size_t position_ = 0;
  std::size_t head_end_ = 0;
  bool was_filled_ = false;
  Refusal refusal_;

  std::uint64_t body_left_ = 0;  // What is left of Content-Length, or of the limit for a chunked body.
  std::optional<ChunkDecoder> chunks_;
};

}  // namespace weft::detail
