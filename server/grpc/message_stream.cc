#include "server/grpc/message_stream.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include <weft/grpc.h>

#include "server/compression/encoder.h"
#include "server/forms/decoder.h"

namespace weft::detail {
namespace {

using grpc::Code;

constexpr std::size_t kFirstRead = std::size_t{16} * 1024;
constexpr std::size_t kLeastCompressed = 1024;

[[noreturn]] void throw_cut_short() {
  throw grpc::Error{Code::kInternal, "The request ends inside a message."};
}

void append_gzipped(std::string_view message, std::string& output) {
  struct Appender final : BodySink {
    explicit Appender(std::string& its_text) noexcept : text(its_text) {}
    void write(std::string_view part) override { text += part; }
    void flush(bool /*is_last*/) override {}
    std::string& text;
  } appender{output};
  const int window_bits = std::min(static_cast<int>(std::bit_width(message.size())), kMaxWindowBits);
  const std::unique_ptr<BodySink> encoder = make_encoder("gzip", window_bits, appender);
  encoder->write(message);
  encoder->flush(true);
}

}  // namespace

MessageStream::MessageStream(Exchange& its_exchange, std::size_t max_size)
    : exchange(its_exchange),
      max_size_(max_size),
      coding_(exchange.head.header("grpc-encoding").value_or("identity")) {
  if (coding_ == "gzip") exchange.reply.set_header("grpc-encoding", coding_);
}

void MessageStream::check_size(std::size_t size) const {
  if (size > max_size_)
    throw grpc::Error{Code::kResourceExhausted,
                      "The message is larger than " + std::to_string(max_size_) + " bytes."};
}

std::optional<std::string> MessageStream::next(bool may_be_silent) {
  while (prefix_read_ < prefix_.size()) {
    exchange.progress.is_between_messages = may_be_silent && prefix_read_ == 0;
    const std::size_t got = exchange.request.read(std::span{prefix_}.subspan(prefix_read_));
    if (got == 0 && prefix_read_ == 0) return std::nullopt;
    if (got == 0) throw_cut_short();
    prefix_read_ += got;
  }
  exchange.progress.is_between_messages = false;
  if (prefix_[0] != 0 && prefix_[0] != 1)
    throw grpc::Error{Code::kInternal, "A message has an unknown flag."};
  std::uint32_t size = 0;
  std::memcpy(&size, &prefix_[1], sizeof size);
  check_size(size = ntohl(size));

  while (message_read_ < size) {
    // It grows as the bytes arrive, so that announcing a size takes no memory.
    if (message_read_ == message_.size())
      message_.resize(std::min<std::size_t>(size, std::max(4 * message_read_, kFirstRead)));
    const std::size_t got = exchange.request.read(std::span{message_}.subspan(message_read_));
    if (got == 0) throw_cut_short();
    message_read_ += got;
  }
  prefix_read_ = message_read_ = 0;
  std::string message = std::exchange(message_, {});
  if (prefix_[0] == 1) return decompress(message);
  return message;
}

std::string MessageStream::receive_only() {
  std::optional<std::string> message = next(false);
  if (!message || next(false))
    throw grpc::Error{Code::kUnimplemented, "This method takes exactly one message."};
  return std::move(*message);
}

std::string MessageStream::decompress(std::string_view bytes) const {
  if (coding_ == "identity")
    throw grpc::Error{Code::kInternal, "A message is compressed, but there is no grpc-encoding."};
  const std::unique_ptr<Decoder> decoder = make_decoder(coding_);
  if (!decoder) throw grpc::Error{Code::kUnimplemented, "The grpc-encoding must be gzip or deflate."};
  std::string message;
  while (!bytes.empty() || !decoder->is_between_streams()) {
    const std::size_t had = message.size();
    const std::size_t unread = bytes.size();
    message.resize(had + kFirstRead);
    std::span<char> room = std::span{message}.subspan(had);
    const bool is_sound = decoder->decode(bytes, room);
    message.resize(message.size() - room.size());
    if (!is_sound || (message.size() == had && bytes.size() == unread))
      throw grpc::Error{Code::kInternal, "A compressed message is corrupt."};
    check_size(message.size());
  }
  return message;
}

std::string MessageStream::blank_prefix() { return std::string(sizeof(Prefix), '\0'); }

void MessageStream::send_appended(std::string framed, bool is_last) {
  if (coding_ == "gzip" && framed.size() - sizeof(Prefix) >= kLeastCompressed) {
    const std::string plain = std::exchange(framed, blank_prefix());
    append_gzipped(std::string_view{plain}.substr(sizeof(Prefix)), framed);
    framed[0] = 1;
  }
  const std::uint32_t size = htonl(static_cast<std::uint32_t>(framed.size() - sizeof(Prefix)));
  std::memcpy(&framed[1], &size, sizeof size);
  // One call for each message, so that two fibers' messages cannot mix.
  is_last ? exchange.response.body(std::move(framed)) : exchange.send_part(framed);
}

}  // namespace weft::detail
