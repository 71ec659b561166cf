#include "server/testing/test_exchange.h"

#include <algorithm>
#include <new>
#include <vector>

#include "server/http1/request_parser.h"

namespace weft::detail {
namespace {

SocketAddress loopback_address(std::uint16_t port) noexcept {
  SocketAddress address;
  address.v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return address;
}

BufferedExchange::Ends ends_of(const Outgoing& outgoing) noexcept {
  const bool is_secure = outgoing.url.destination.is_secure;
  return {loopback_address(50000), loopback_address(is_secure ? 443 : 80), is_secure};
}

}  // namespace

TestExchange::TestExchange(Environment& server_environment, const Outgoing& outgoing)
    : BufferedExchange(server_environment, ends_of(outgoing)),
      outgoing_(outgoing),
      head_bytes_(outgoing.head.substr(0, environment.options.max_header_size)) {
  RequestParser parser{head};
  parser.restart();
  const RequestParser::State state = parser.parse(head_bytes_);
  if (state == RequestParser::State::kRefused) progress.refusal = parser.refusal();
  if (state == RequestParser::State::kIncomplete) progress.refusal = RequestParser::too_large(head_bytes_);
  progress.arrived = progress.queued_since = now();
}

void TestExchange::on_handler_start() {
  if (const TimePoint deadline = context.deadline(); deadline != kNever)
    timeout_.schedule(environment.context, later(deadline, kTimeToAnswer));
}

void TestExchange::answer_timeout() noexcept try {
  const IoGate::Guard guard = gate.exclude_writers();
  if (gate.is_open() && !reply.started && context.has_ended()) timed_out_with_ = &make_substitute(kTimedOut);
} catch (const std::bad_alloc&) {
  // The handler's own answer stands.
}

void TestExchange::throw_if_unwritable() {
  if (timed_out_with_) throw Cancelled{Cause::kDeadline};
}

std::size_t TestExchange::receive_body(std::span<char> buffer) {
  if (has_body_ended_ || received_ == outgoing_.length) return 0;
  if (outgoing_.length) buffer = buffer.first(std::min(buffer.size(), *outgoing_.length - received_));
  const std::size_t size = outgoing_.source ? outgoing_.source(buffer)
                                            : outgoing_.body.copy(buffer.data(), buffer.size(), received_);
  if (size == 0 && outgoing_.length) fail_body({400, "The connection ended inside the request's body."});
  has_body_ended_ = size == 0;
  received_ += size;
  if (received_ > max_body_size()) fail_body(kBodyTooLarge);
  return size;
}

std::optional<int> TestExchange::send_reply() noexcept {
  return timed_out_with_ ? kTimedOut.status : reply.status;
}

http::testing::Answer TestExchange::answer() const {
  if (!timed_out_with_ && progress.outcome != Outcome::kAnswered) {
    throw http::ClientError{http::ClientError::Kind::kClosed,
                            "the handler ended without finishing its response"};
  }
  const ResponseState& sent = timed_out_with_ ? *timed_out_with_ : reply;
  const bool is_head = head.method == "HEAD";
  const bool allows_body = status_allows_body(sent.status);

  std::vector<http::testing::Answer::Field> fields;
  if (!sent.has_type && !sent.default_type.empty())
    fields.push_back({"Content-Type", std::string{sent.default_type}});
  sent.headers.for_each(
      [&](const http::Header& each) { fields.push_back({std::string{each.name}, std::string{each.value}}); });
  if (const auto length = sent.length(!sent.started, is_head); length && allows_body)
    fields.push_back({"Content-Length", std::to_string(*length)});

  std::string body;
  if (allows_body && !is_head) body = timed_out_with_ ? std::string{sent.content()} : whole_reply();
  return {sent.status, std::move(fields), std::move(body)};
}

}  // namespace weft::detail
