#include "server/forms/content.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "server/forms/decoder.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr std::size_t kPartSize = 4096;

[[noreturn]] void throw_unknown_coding(Exchange& exchange) {
  if (!exchange.response.started()) exchange.response.header("Accept-Encoding", kDecoderCodings);
  throw http::Error{415, "The Content-Encoding must be one of " + std::string{kDecoderCodings} + "."};
}

/// Empty if there is none. Several are refused, since each would multiply the work that a byte can cause.
std::string_view coding_of(Exchange& exchange) {
  std::string_view coding;
  for (auto [name, list] : exchange.head.headers) {
    if (!same_name(name, "content-encoding")) continue;
    while (!list.empty()) {
      const std::string_view member = trim(take_until(list, ','));
      if (member.empty() || same_name(member, "identity")) continue;
      if (!std::exchange(coding, member).empty()) throw_unknown_coding(exchange);
    }
  }
  return coding;
}

ContentSource source_of(std::string_view bytes) {
  return [bytes](std::span<char> room) mutable {
    const std::size_t size = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(size);
    return size;
  };
}

class DecodingReader {
 public:
  DecodingReader(Exchange& exchange, std::string_view coding, ContentSource body)
      : exchange_(exchange), decoder_(make_decoder(coding)), body_(std::move(body)) {
    if (!decoder_) throw_unknown_coding(exchange);
  }

  std::size_t read(std::span<char> buffer) {
    for (;;) {
      // The decoder may hold output for input that it has consumed, so it is asked before the client is.
      if (!unread_.empty() || !decoder_->is_between_streams()) {
        if (const std::size_t size = decode(buffer); size > 0) return size;
        if (!unread_.empty()) continue;
      }
      unread_ = {input_.data(), body_(input_)};
      received_ += unread_.size();
      if (!unread_.empty()) continue;
      if (decoder_->is_between_streams()) return 0;
      throw http::Error{400, "The body ends inside its compressed data."};
    }
  }

 private:
  std::size_t decode(std::span<char> buffer) {
    std::span<char> room = buffer;
    if (!decoder_->decode(unread_, room))
      throw http::Error{400, "The body cannot be decoded as its Content-Encoding says."};
    const std::size_t size = buffer.size() - room.size();
    decoded_ += size;
    if (decoded_ <= limit()) return size;
    exchange_.environment.refusals.count(kBodyTooLarge.cause);
    throw http::Error{kBodyTooLarge.status,
                      "Once decoded, the request body is larger than the server allows."};
  }

  // Where bodies have no limit, a client must still send a fair part of what it makes the server hold.
  std::uint64_t limit() const {
    constexpr std::uint64_t kAlwaysAllowed = std::uint64_t{8} << 20;
    constexpr std::uint64_t kMaxExpansion = 100;
    const std::uint64_t most = exchange_.max_whole_body_size();
    return most != UINT64_MAX ? most : std::max(kAlwaysAllowed, kMaxExpansion * received_);
  }

  Exchange& exchange_;
  const std::unique_ptr<Decoder> decoder_;
  const ContentSource body_;
  std::array<char, kPartSize> input_{};
  std::string_view unread_;  // In input_.
  std::uint64_t received_ = 0;
  std::uint64_t decoded_ = 0;
};

}  // namespace

ContentSource content_source(Exchange& exchange) {
  const std::string_view coding = coding_of(exchange);
  ContentSource body = [&exchange](std::span<char> room) { return exchange.read_body(room); };
  if (exchange.has_whole_body()) body = source_of(exchange.whole_body());
  if (coding.empty()) return body;
  if (const auto content = exchange.kept(coding.data())) return source_of(*content);
  return [reader = std::make_shared<DecodingReader>(exchange, coding, std::move(body))](
             std::span<char> room) { return reader->read(room); };
}

std::string_view whole_content(Exchange& exchange) {
  const std::string_view coding = coding_of(exchange);
  const std::string_view body = exchange.whole_body();
  if (coding.empty()) return body;
  if (const auto content = exchange.kept(coding.data())) return *content;

  const ContentSource source = content_source(exchange);
  std::string content;
  std::array<char, kPartSize> part;
  while (const std::size_t size = source(part)) content.append(part.data(), size);
  return exchange.keep(coding.data(), std::move(content));
}

}  // namespace weft::detail
