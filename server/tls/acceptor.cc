#include "server/tls/acceptor.h"

#include <ctime>
#include <mutex>
#include <stdexcept>

#include <weft/log.h>

#include "runtime/ext/base.h"

namespace weft::detail {
namespace {

// Reading two small files is cheap, and unlike inotify or their times it works with every way to replace
// them.
constexpr Duration kLookInterval = 1s;
// The two files change one after the other, perhaps between our two reads. So a change is used only after it
// has been stable for this long.
constexpr Duration kSettleTime = 200ms;

// ALPN's wire format: each name follows its length. The order is our preference.
constexpr std::string_view kProtocols = "\2h2\10http/1.1\10http/1.0";

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void*) noexcept {
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                           reinterpret_cast<const unsigned char*>(kProtocols.data()),
                                           kProtocols.size(), offered, offered_size);
  // A client that wants another protocol is refused (RFC 7301, section 3.2).
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

TlsAcceptor::TlsAcceptor(const http::ServerOptions& options)
    : options_(options), last_tried_(KeyPair::read(options)) {
  adopt(last_tried_);
}

void TlsAcceptor::adopt(const KeyPair& pair) {
  TlsContext context = make_tls_context(TLS_server_method());
  // A client that puts ChaCha20 first has no hardware for AES.
  SSL_CTX_set_options(context.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  tickets_.serve(context.get());
  const std::int64_t expiry = pair.install_in(context.get());

  if (const std::time_t time = std::time(nullptr); expiry < time) {
    if (expiry_ >= time)
      throw std::invalid_argument(pair.chain.name + " holds a certificate that has expired");
    log::warn("a certificate has expired, so clients will refuse it", {{"tls_cert", options_.tls_cert}});
  }
  const std::scoped_lock guard{mutex_};
  context_.swap(context);
  expiry_ = expiry;
}

void TlsAcceptor::keep_fresh() {
  for (;;) {
    sleep_for(kLookInterval);
    try {
      tickets_.rotate_if_due();
      KeyPair pair = KeyPair::read(options_);
      if (pair == last_tried_) continue;
      sleep_for(kSettleTime);
      if (pair != KeyPair::read(options_)) continue;
      reload(pair);
      last_tried_ = std::move(pair);
    } catch (const std::exception& error) {
      static log::RateLimiter limiter{60s};
      if (limiter.admit()) log::error("cannot renew TLS keys for now", {{"error", error.what()}});
    }
  }
}

void TlsAcceptor::reload(const KeyPair& pair) try {
  adopt(pair);
  log::info("loaded a new certificate", {{"tls_cert", options_.tls_cert}});
  ++good_reloads_;
} catch (const std::invalid_argument& error) {
  log::error("cannot load the new certificate, so the old one stays", {{"error", error.what()}});
  ++failed_reloads_;
}

std::unique_ptr<TlsChannel> TlsAcceptor::open(Socket& socket) {
  std::unique_lock lock{mutex_};
  TlsContext context = context_;
  lock.unlock();
  auto channel = std::make_unique<TlsChannel>(std::move(context), socket);
  ++running_handshakes_;
  return channel;
}

bool TlsAcceptor::has_room_for_handshake(const MemoryBudget& memory) const noexcept {
  constexpr int kAlwaysAllowed = 16;
  constexpr Bytes kHandshake = 64 * kKiB;  // With the stack on which it waits for its turn.
  const auto running = static_cast<Bytes>(running_handshakes_);
  return running < kAlwaysAllowed ? !memory.is_exhausted() : memory.allows(running * kHandshake);
}

void TlsAcceptor::record_plain_client(const SocketAddress& peer) noexcept {
  ++running_handshakes_;
  record_failure(peer, "the client spoke plain HTTP");
}

void TlsAcceptor::record_success(const TlsChannel& channel) noexcept {
  --running_handshakes_;
  ++(SSL_session_reused(channel.native_handle()) ? resumed_handshakes_ : full_handshakes_);
}

void TlsAcceptor::record_failure(const SocketAddress& peer, const char* reason) noexcept try {
  --running_handshakes_;
  ++failed_handshakes_;
  static log::RateLimiter limiter{10s};
  if (const auto suppressed = limiter.admit()) {
    log::info("a TLS handshake failed",
              {{"reason", reason}, {"peer", peer.to_string()}, {"suppressed", *suppressed}});
  }
} catch (const std::bad_alloc&) {
  // It has been counted.
}

void TlsAcceptor::collect(Exposition& out) const {
  out.gauge("weft_tls_certificate_expiry_timestamp_seconds",
            "When the first certificate of the served chain expires, since the Unix epoch.")
      .lower_to(expiry_.load());
  out.counter("weft_tls_handshakes_total", "Handshakes with clients, by how they ended.")
      .increase(full_handshakes_.load(), {{"result", "full"}})
      .increase(resumed_handshakes_.load(), {{"result", "resumed"}})
      .increase(failed_handshakes_.load(), {{"result", "failed"}});
  out.counter("weft_tls_certificate_reloads_total",
              "Changes of the certificate's files, by whether they loaded.")
      .increase(good_reloads_.load(), {{"result", "ok"}})
      .increase(failed_reloads_.load(), {{"result", "failed"}});
}

}  // namespace weft::detail
