#include "server/client/upstream_connection.h"

#include <sys/socket.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include <fmt/core.h>

#include "runtime/ext/context.h"
#include "server/client/failure.h"
#include "server/client/forward_proxy.h"
#include "server/client/outgoing.h"
#include "server/client/response_reader.h"

namespace weft::detail {

std::string address_to_dial(const Destination& destination, const http::ClientOptions& options) {
  return options.unix_socket.empty() ? destination.address : "unix:" + options.unix_socket;
}

UpstreamConnection::UpstreamConnection(const Destination& destination, const http::ClientOptions& options,
                                       TlsConnector& connector, TimePoint deadline)
    : timeout_(options.progress_timeout), deadline_(deadline) {
  const ForwardProxy* proxy = destination.proxy;
  if (proxy && !proxy->problem.empty()) throw CallFailure{FailureKind::kConnect, proxy->problem};
  std::error_code error;
  {
    const Timeout limit{std::min(deadline, deadline_after(options.connect_timeout))};
    transport_.emplace(
        Socket{net::dial(proxy ? proxy->address : address_to_dial(destination, options), error)});
    if (!error && destination.is_secure && proxy)
      error = ask_for_tunnel(destination, options.max_header_size);
    if (!error && destination.is_secure) error = shake_hands(connector, destination.address);
  }
  if (!error) return;
  throw_if_cancelled();
  if (error == std::errc::operation_not_supported)
    throw std::logic_error("an http::Client needs a weft::Runtime, and does not work under testing::run");
  if (error == std::errc::operation_canceled)
    throw CallFailure{FailureKind::kTimeout, "connecting took too long"};
  throw CallFailure{
      FailureKind::kConnect,
      (proxy ? "cannot connect to the proxy " + proxy->address : "cannot connect") + ": " + error.message()};
}

UpstreamConnection::~UpstreamConnection() {
  if (TlsChannel* tls = transport_->tls()) tls->end_output();
}

std::error_code UpstreamConnection::ask_for_tunnel(const Destination& destination,
                                                   std::size_t max_head_size) try {
  // If the proxy does not take it, the read says why.
  std::ignore = write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}{2}\r\n", destination.address,
                                  kUserAgentLine, destination.proxy->credentials));
  ResponseReader reader{max_head_size};
  do {
    reader.read_head(*this, true);
  } while (reader.head().status < 200);
  if (reader.head().status >= 300) {
    throw CallFailure{FailureKind::kConnect, fmt::format("the proxy {} answered CONNECT with {}",
                                                         destination.proxy->address, reader.head().status)};
  }
  return {};
} catch (const Cancelled&) {
  return std::make_error_code(std::errc::operation_canceled);
}

std::error_code UpstreamConnection::shake_hands(TlsConnector& connector, const std::string& address) {
  try {
    transport_->start_tls(connector.open(transport_->socket(), HostPort::parse(address).host));
  } catch (const std::runtime_error& error) {
    throw CallFailure{FailureKind::kTls, std::string{"cannot begin TLS: "} + error.what()};
  }
  TlsChannel& tls = *transport_->tls();
  while (const int error = tls.try_handshake()) {
    if (error != EAGAIN)
      throw CallFailure{FailureKind::kTls, "the TLS handshake failed: " + TlsConnector::explain(tls, error)};
    if (is_caller_interrupted()) return std::make_error_code(std::errc::operation_canceled);
    if (const int ending = transport_->wait(tls.awaited(), kNever, Interruptible::kYes))
      return {ending, std::generic_category()};
  }
  return {};
}

// A socket that is always ready never waits, so it would neither yield nor notice a cancellation.
void UpstreamConnection::begin_io() const {
  yield_if_slice_is_over();
  throw_if_cancelled();
  if (deadline_ != kNever && now() >= deadline_)
    throw CallFailure{FailureKind::kTimeout, "the request's timeout has passed"};
}

std::size_t UpstreamConnection::read(std::span<char> buffer) {
  for (;; wait(Interest::kRead)) {
    begin_io();
    const IoResult result = transport_->try_read(buffer);
    const TlsChannel* tls = transport_->tls();
    if (result.would_block()) continue;
    // Or whoever can end the connection could cut short a body that has no framing.
    if (tls && result.error == TlsChannel::kCutShort)
      throw CallFailure{FailureKind::kClosed, "the connection ended without TLS's close_notify"};
    if (tls && tls->failure() && result.error != 0)
      throw CallFailure{FailureKind::kClosed, std::string{"TLS failed: "} + tls->failure()};
    if (result.error != 0)
      throw CallFailure{FailureKind::kClosed, "the connection broke: " + result.code().message()};
    progressed_.store(now(), std::memory_order_relaxed);
    return result.size;
  }
}

bool UpstreamConnection::write(std::string_view first, std::string_view second) {
  begin_io();
  // Each wait but the first follows some progress.
  const int error = transport_->write_with(first, second, [this] {
    progressed_.store(now(), std::memory_order_relaxed);
    wait(Interest::kWrite);
    return 0;
  });
  progressed_.store(now(), std::memory_order_relaxed);
  return error == 0;
}

void UpstreamConnection::wait(Interest interest) {
  for (TimePoint deadline = deadline_after(timeout_); now() < deadline;) {
    const std::error_code error{
        transport_->wait(interest, std::min(deadline, deadline_), Interruptible::kYes),
        std::generic_category()};
    if (!error) return;
    begin_io();
    if (error != std::errc::timed_out)
      throw CallFailure{FailureKind::kClosed, "cannot wait: " + error.message()};
    deadline = later(is_excused_ ? now() : progressed_.load(std::memory_order_relaxed), timeout_);
  }
  throw CallFailure{FailureKind::kTimeout, "nothing was sent or received for too long"};
}

void UpstreamConnection::excuse_silence(bool excused) noexcept {
  progressed_.store(now(), std::memory_order_relaxed);
  is_excused_ = excused;
}

void UpstreamConnection::abort() noexcept { shutdown(transport_->socket().fd(), SHUT_RDWR); }

// It asks the kernel, since the poller may not have seen the close yet.
bool UpstreamConnection::is_quiet() noexcept {
  // Under TLS a ticket or a new key is no sign of trouble, and only a read can tell. Any other input ends the
  // connection's use, so it does not matter that the read consumes it.
  char byte = 0;
  transport_->socket().assume_ready(Interest::kRead);
  return transport_->try_read({&byte, 1}).would_block();
}

}  // namespace weft::detail
