#include "server/http1/writer.h"

#include <ctime>
#include <utility>

#include "server/message/status.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxBuffered = std::size_t{32} * 1024;
constexpr Duration kMaxBufferedTime = 500us;
// Copying this much costs less than a second element in the write.
constexpr std::size_t kMaxCopied = std::size_t{8} * 1024;
// More than the longest status line and all the headers that the server adds.
constexpr std::size_t kMaxOwnHead = 208;
constexpr std::size_t kHeaderPunctuation = 4;

}  // namespace

[[gnu::flatten]] void Writer::write(const RequestHead& request, const ResponseState& response,
                                    const Part& part) {
  {
    const auto guard = lock();
    if (part.has_head) add_head(request, response, part.is_last, part.may_keep_alive);
    add_body(response.content());
    if (!part.more.empty()) add_body(part.more);
    if (part.is_last && framing_ == Framing::kChunked) {
      buffer_.append("0\r\n");
      add_fields(response.trailers);
    }
    if (!part.may_wait || !keeps_alive_ || buffer_.size() >= kMaxBuffered) return send();
    if (std::exchange(is_flush_scheduled_, true)) return;
  }
  has_helper_ = true;
  helper_.schedule(environment_.context, now() + kMaxBufferedTime);
}

void Writer::flush_for_slow_handler() noexcept {
  const std::scoped_lock guard{mutex_};
  is_flush_scheduled_ = false;
  send();
}

void Writer::add_head(const RequestHead& request, const ResponseState& response, bool is_whole,
                      bool may_keep_alive) {
  const HeaderList& headers = response.headers;
  Buffer::Appender out{buffer_, kMaxOwnHead + response.default_type.size() + headers.text_size() +
                                    headers.size() * kHeaderPunctuation};
  if (response.status == 200) [[likely]] {
    out << "HTTP/1.1 200 OK\r\n";
  } else {
    out << "HTTP/1.1 " << response.status << " " << reason_phrase(response.status) << kLineEnd;
  }
  if (!response.has_date) out << "Date: " << date_.at(std::time(nullptr)) << kLineEnd;
  if (!response.has_type && !response.default_type.empty())
    out << "Content-Type: " << response.default_type << kLineEnd;
  headers.for_each([&](const http::Header& each) { out << each.name << ": " << each.value << kLineEnd; });

  const bool is_head = request.method == "HEAD";
  const bool is_old = request.version.ends_with('0');
  const bool allows_body = status_allows_body(response.status);
  bool keep_alive = may_keep_alive && request.keep_alive && !response.wants_close;
  framing_ = allows_body && !is_head ? Framing::kAsItIs : Framing::kNoBody;
  const bool needs_chunks = !response.trailers.empty() && !is_head && !is_old;
  if (const auto length = response.length(is_whole, is_head); length && allows_body && !needs_chunks) {
    out << "Content-Length: " << *length << kLineEnd;
  } else if (framing_ == Framing::kAsItIs && is_old) {
    keep_alive = false;  // The close ends the body.
  } else if (framing_ == Framing::kAsItIs) {
    out << "Transfer-Encoding: chunked\r\n";
    framing_ = Framing::kChunked;
  }

  if (response.has_upgrade) [[unlikely]] {
    // The option tells a proxy not to pass the Upgrade header on (RFC 9110, section 7.8).
    out << "Connection: Upgrade";
    if (!keep_alive && response.status != kSwitchingProtocols) out << ", close";
    if (keep_alive && is_old) out << ", keep-alive";
    out << kLineEnd;
  } else if (!keep_alive) {
    out << "Connection: close\r\n";
  } else if (is_old) {
    out << "Connection: keep-alive\r\n";
  }
  out << kLineEnd;
  keeps_alive_ = keep_alive;
}

[[gnu::noinline]] void Writer::add_fields(const HeaderList& fields) {
  Buffer::Appender out{buffer_, fields.text_size() + (fields.size() + 1) * kHeaderPunctuation};
  fields.for_each([&](const http::Header& each) { out << each.name << ": " << each.value << kLineEnd; });
  out << kLineEnd;
}

// A large part is sent now, with all that is before it.
void Writer::add_body(std::string_view part) {
  if (framing_ == Framing::kNoBody || part.empty()) return;
  if (framing_ == Framing::kChunked) {
    buffer_.append_number(part.size(), 16);
    buffer_.append(kLineEnd);
  }
  part.size() <= kMaxCopied ? buffer_.append(part) : send(part);
  if (framing_ == Framing::kChunked) buffer_.append(kLineEnd);
}

void Writer::write_file(const RequestHead& request, const ResponseState& response, bool may_keep_alive,
                        int file, std::uint64_t offset) {
  const auto guard = lock();
  add_head(request, response, false, may_keep_alive);
  if (error() == 0) {
    error_ = transport_->send_file(buffer_.view(), file, offset, *response.promised_length,
                                   environment_.options.write_timeout);
  }
  buffer_.clear();
}

void Writer::write_continue() {
  const auto guard = lock();
  buffer_.append("HTTP/1.1 100 Continue\r\n\r\n");
  send();
}

void Writer::write_interim(const InterimResponse& interim) {
  const auto guard = lock();
  // The room comes first, so that a lack of memory leaves no half of a head in the buffer.
  buffer_.reserve(buffer_.size() + kMaxOwnHead + interim.headers.text_size() +
                  interim.headers.size() * kHeaderPunctuation);
  Buffer::Appender{buffer_, kMaxOwnHead} << "HTTP/1.1 " << interim.status << " "
                                         << reason_phrase(interim.status) << kLineEnd;
  add_fields(interim.headers);
  send();
}

void Writer::flush() noexcept {
  const auto guard = lock();
  send();
}

void Writer::end_output() noexcept {
  const auto guard = lock();
  transport_->end_output();
  error_ = EPIPE;
}

[[gnu::noinline, gnu::flatten]] void Writer::send(std::string_view more) noexcept {
  if (error() == 0)
    error_.store(transport_->write(buffer_.view(), more, environment_.options.write_timeout),
                 std::memory_order_relaxed);
  buffer_.clear();
}

void Writer::detach() noexcept {
  helper_.cancel();
  has_helper_ = is_flush_scheduled_ = false;
  buffer_.clear();
  error_.store(0, std::memory_order_relaxed);
}

}  // namespace weft::detail
