#include "server/grpc/message_stream.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <weft/grpc.h>

#include "server/compression/encoder.h"
#include "server/forms/decoder.h"

namespace weft::detail {
namespace {

using grpc::Code;
using MessagePrefix = std::array<char, 5>;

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

std::size_t MessageStream::fill(std::span<char> buffer) {
  std::size_t size = 0;
  for (std::size_t got = 1; got > 0 && size < buffer.size(); size += got)
    got = exchange.request.read(buffer.subspan(size));
  return size;
}

void MessageStream::check_size(std::size_t size) const {
  if (size > max_size_)
    throw grpc::Error{Code::kResourceExhausted,
                      "The message is larger than " + std::to_string(max_size_) + " bytes."};
}

std::optional<std::string> MessageStream::receive() {
  MessagePrefix prefix{};
  const std::size_t got = fill(prefix);
  if (got == 0) return std::nullopt;
  if (got < prefix.size()) throw_cut_short();
  if (prefix[0] != 0 && prefix[0] != 1) throw grpc::Error{Code::kInternal, "A message has an unknown flag."};
  std::uint32_t size = 0;
  std::memcpy(&size, &prefix[1], sizeof size);
  check_size(size = ntohl(size));

  // It grows as the bytes arrive, so that announcing a size takes no memory.
  std::string message;
  while (message.size() < size) {
    const std::size_t had = message.size();
    message.resize(std::min<std::size_t>(size, std::max(4 * had, kFirstRead)));
    if (had + fill(std::span{message}.subspan(had)) < message.size()) throw_cut_short();
  }
  if (prefix[0] == 1) return decompress(message);
  return message;
}

std::string MessageStream::receive_only() {
  std::optional<std::string> message = receive();
  if (!message || receive())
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

std::string MessageStream::blank_prefix() { return std::string(sizeof(MessagePrefix), '\0'); }

void MessageStream::send_appended(std::string framed, bool is_last) {
  if (coding_ == "gzip" && framed.size() - sizeof(MessagePrefix) >= kLeastCompressed) {
    const std::string plain = std::exchange(framed, blank_prefix());
    append_gzipped(std::string_view{plain}.substr(sizeof(MessagePrefix)), framed);
    framed[0] = 1;
  }
  const std::uint32_t size = htonl(static_cast<std::uint32_t>(framed.size() - sizeof(MessagePrefix)));
  std::memcpy(&framed[1], &size, sizeof size);
  // One call for each message, so that two fibers' messages cannot mix.
  is_last ? exchange.response.body(std::move(framed)) : exchange.send_part(framed);
}

}  // namespace weft::detail
