#include "server/tls/connector.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <ctime>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <weft/log.h>

namespace weft::detail {
namespace {

constexpr std::string_view kClientProtocols = "\10http/1.1";
constexpr Duration kTimeBetweenLooks = std::chrono::seconds{1};

bool is_ip_address(const std::string& host) noexcept {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

}  // namespace

TlsConnector::TlsConnector(const http::ClientOptions& options)
    : ca_file_(options.ca_file),
      tls_cert_(options.tls_cert),
      tls_key_(options.tls_key),
      verifies_(options.verify_certificates) {
  if (tls_cert_.empty() != tls_key_.empty())
    throw std::invalid_argument("a client certificate needs both tls_cert and tls_key");
  if (ca_file_.empty() && tls_cert_.empty()) return;
  TlsContext context = make_context();  // First, since `ca_file` may be a pipe, which can be read only once.
  last_tried_ = read_files();
  adopt(std::move(context), last_tried_);
}

TlsConnector::Files TlsConnector::read_files() const {
  Files files;
  if (!tls_cert_.empty()) files.identity = KeyPair::read({.tls_cert = tls_cert_, .tls_key = tls_key_});
  if (!ca_file_.empty()) files.authorities = PemFile::read("ca_file", ca_file_);
  return files;
}

void TlsConnector::adopt(TlsContext context, const Files& files) {
  if (files.identity) {
    const std::int64_t expiry = files.identity->install_in(context.get());
    if (const std::time_t time = std::time(nullptr); expiry < time && expiry_ >= time)
      throw std::invalid_argument(files.identity->chain.name + " holds a certificate that has expired");
    expiry_ = expiry;
  }
  context_ = std::move(context);
}

// Files that are caught in mid-change differ again at the next look.
void TlsConnector::follow_files() try {
  if (now() < last_look_ + kTimeBetweenLooks) return;
  last_look_ = now();
  Files files = read_files();
  if (files == last_tried_) return;
  last_tried_ = std::move(files);
  adopt(make_context(), last_tried_);
  log::info("loaded a client's new TLS files", {{"tls_cert", tls_cert_}, {"ca_file", ca_file_}});
} catch (const std::exception& error) {
  log::error("cannot load a client's new TLS files, so the old ones stay", {{"error", error.what()}});
}

TlsContext TlsConnector::make_context() const {
  TlsContext context = make_tls_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), verifies_ ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  SSL_CTX_set_alpn_protos(context.get(), reinterpret_cast<const unsigned char*>(kClientProtocols.data()),
                          kClientProtocols.size());
  if (ca_file_.empty()) {
    if (verifies_) SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file_.c_str()) != 1) {
    throw std::invalid_argument("ca_file '" + ca_file_ + "' cannot be used: " + take_openssl_error());
  }
  return context;
}

std::unique_ptr<TlsChannel> TlsConnector::open(Socket& socket, std::string host) {
  std::unique_lock lock{mutex_};
  if (!context_) context_ = make_context();
  follow_files();
  TlsContext context = context_;
  lock.unlock();
  auto channel = std::make_unique<TlsChannel>(std::move(context), socket);
  SSL* ssl = channel->native_handle();

  // Neither certificates nor SNI have the root's dot, and SNI has no addresses (RFC 6066, section 3).
  if (host.ends_with('.')) host.pop_back();
  // To OpenSSL, no name means any name, and one that begins with a dot means any below it.
  if (host.empty() || host.starts_with('.')) throw std::runtime_error("no certificate can be for this host");
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  ERR_clear_error();
  const bool is_named =
      is_ip_address(host)
          ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1
          : SSL_set1_host(ssl, host.c_str()) == 1 &&
                SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data()) == 1;
  if (!is_named) throw std::runtime_error(take_openssl_error());
  return channel;
}

std::string TlsConnector::explain(const TlsChannel& channel, int error) {
  if (error == TlsChannel::kCutShort) return "the upstream closed the connection";
  if (!channel.failure()) return std::generic_category().message(error);
  const long verdict = SSL_get_verify_result(channel.native_handle());
  if (verdict == X509_V_OK || SSL_get_verify_mode(channel.native_handle()) == SSL_VERIFY_NONE)
    return channel.failure();
  return std::string{"the certificate is not trusted: "} + X509_verify_cert_error_string(verdict);
}

}  // namespace weft::detail
