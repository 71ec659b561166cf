#include "data/redis/connection.h"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <stdexcept>

#include "server/message/syntax.h"
#include "server/message/target.h"

namespace weft::detail::resp {
namespace {

constexpr std::size_t kReadSize = std::size_t{16} * 1024;

[[noreturn]] void throw_bad_url() {
  throw std::invalid_argument(
      "Redis must be a URL such as redis://USER:PASSWORD@HOST:6379/0, with any special character of the "
      "password percent-encoded");
}

std::string decoded(std::string_view text) {
  std::string result;
  if (!percent_decode(text, Plus::kItself, result)) throw_bad_url();
  return result;
}

redis::Reply convert(const redisReply& raw) {
  using Kind = redis::Reply::Kind;
  switch (raw.type) {
    case REDIS_REPLY_NIL:
      return {};
    case REDIS_REPLY_INTEGER:
      return {Kind::kInteger, raw.integer};
    case REDIS_REPLY_ARRAY: {
      redis::Reply array{Kind::kArray};
      array.elements.reserve(raw.elements);
      for (const redisReply* element : std::span{raw.element, raw.elements})
        array.elements.push_back(convert(*element));
      return array;
    }
    default:
      return {raw.type == REDIS_REPLY_ERROR ? Kind::kError : Kind::kText, 0, {raw.str, raw.len}};
  }
}

}  // namespace

Server::Server(std::string_view url, const redis::Options& its_options)
    : options(its_options),
      transport{.connect_timeout = options.connect_timeout,
                .progress_timeout = options.timeout,
                .ca_file = options.ca_file,
                .tls_cert = options.tls_cert,
                .tls_key = options.tls_key} {
  if (options.connect_timeout <= Duration::zero() || options.timeout <= Duration::zero())
    throw std::invalid_argument("a Redis client's timeouts must be positive");
  // A URL that was read from a file often ends in a line break.
  url = trim(url.substr(0, url.find_last_not_of("\r\n") + 1));
  const std::string_view scheme = take_until(url, ':');
  destination.is_secure = same_name(scheme, "rediss");
  if (same_name(scheme, "unix") && !url.empty()) {
    transport.unix_socket = url.substr(url.starts_with("//") ? 2 : 0);
  } else {
    if (!(destination.is_secure || same_name(scheme, "redis")) || !url.starts_with("//")) throw_bad_url();
    url.remove_prefix(2);
    if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
      std::string_view password = url.substr(0, at);
      const std::string user = password.find(':') == password.npos ? "" : decoded(take_until(password, ':'));
      greeting.push_back(user.empty() ? make_request("AUTH", decoded(password))
                                      : make_request("AUTH", user, decoded(password)));
      url.remove_prefix(at + 1);
    }
    const std::string_view host = take_until(url, '/');
    if (host.empty() || !is_authority(host) || url.find_first_not_of("0123456789") != url.npos)
      throw_bad_url();
    if (!url.empty() && url != "0") greeting.push_back(make_request("SELECT", url));
    destination.address =
        std::string{host} + (host.ends_with(']') || host.find(':') == host.npos ? ":6379" : "");
    HostPort::parse(destination.address);
  }
  // Or the certificate would be ignored, and the password sent in the clear.
  if (!destination.is_secure && !(options.ca_file + options.tls_cert).empty())
    throw std::invalid_argument("Redis has options for TLS, so its URL must begin with rediss://");
  tls.emplace(transport);
  metrics = &DatabaseMetrics::of(Phase::kRedis, address_to_dial(destination, transport));
}

void Connection::FreeReader::operator()(redisReader* reader) const noexcept { redisReaderFree(reader); }

Connection::Connection(Server& server) : reader_(redisReaderCreate()), buffer_(kReadSize) {
  if (!reader_) throw std::bad_alloc{};
  const auto fail = [&](const std::string& reason) {
    throw redis::Error{redis::Error::Kind::kUnavailable,
                       "Redis at " + server.metrics->server + ": " + reason};
  };
  try {
    upstream_.emplace(server.destination, server.transport, *server.tls,
                      deadline_after(server.options.connect_timeout));
    server.metrics->connections.add();
    for (const Request& request : server.greeting) {
      send(request.bytes);
      if (const redis::Reply reply = await_reply(); reply.kind == redis::Reply::Kind::kError)
        fail(without_arguments(reply.text));
    }
    upstream_->set_deadline(kNever);
  } catch (const CallFailure& failure) {
    fail(failure.reason);
  }
}

Connection::~Connection() = default;

void Connection::send(std::string_view bytes) {
  if (!upstream_->write(bytes)) throw CallFailure{FailureKind::kClosed, "the connection broke"};
}

void Connection::read(bool may_wait) {
  const IoResult result =
      may_wait ? IoResult{upstream_->read(buffer_)} : upstream_->transport().try_read(buffer_);
  if (result.would_block()) return;
  if (result.size == 0) throw CallFailure{FailureKind::kClosed, "the connection was closed"};
  if (redisReaderFeed(reader_.get(), buffer_.data(), result.size) != REDIS_OK)
    throw CallFailure{FailureKind::kMalformed, reader_->errstr};
}

std::optional<redis::Reply> Connection::take_reply() {
  void* raw = nullptr;
  if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK)
    throw CallFailure{FailureKind::kMalformed, reader_->errstr};
  const std::unique_ptr<void, decltype(&freeReplyObject)> owned{raw, freeReplyObject};
  return raw ? std::optional{convert(*static_cast<redisReply*>(raw))} : std::nullopt;
}

redis::Reply Connection::await_reply() {
  for (;; read(true)) {
    if (std::optional<redis::Reply> reply = take_reply()) return std::move(*reply);
  }
}

void throw_outcome_unknown(const CallFailure& failure) {
  throw redis::Error{redis::Error::Kind::kOutcomeUnknown,
                     "Redis did not answer, so the outcome is unknown, and the command was not sent again: " +
                         failure.reason};
}

}  // namespace weft::detail::resp
