#include "server/tls/key_pair.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <stdexcept>

#include "runtime/ext/base.h"

namespace weft::detail {
namespace {

constexpr std::size_t kLargestPemFile = std::size_t{1024} * 1024;

using Certificate = OpenSslPtr<X509, X509_free>;

[[noreturn]] void reject(const PemFile& file, const std::string& problem) {
  ERR_clear_error();
  throw std::invalid_argument(file.name + " " + problem);
}

OpenSslPtr<BIO, BIO_free> open_text(const PemFile& file) {
  if (!file.problem.empty()) reject(file, file.problem);
  OpenSslPtr<BIO, BIO_free> text{BIO_new_mem_buf(file.text.data(), static_cast<int>(file.text.size()))};
  if (!text) throw std::bad_alloc{};
  return text;
}

// OpenSSL would otherwise ask at the terminal.
int refuse_passphrase(char*, int, int, void* was_asked) noexcept {
  if (was_asked) *static_cast<bool*>(was_asked) = true;
  return -1;
}

/// Null after the last.
Certificate next_certificate(const PemFile& file, BIO* text) {
  Certificate certificate{PEM_read_bio_X509(text, nullptr, refuse_passphrase, nullptr)};
  if (!certificate && ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    reject(file, std::string{"holds a damaged certificate: "} + take_openssl_error());
  ERR_clear_error();
  return certificate;
}

std::int64_t expiry_of(const X509* certificate) noexcept {
  std::tm time{};
  return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) == 1 ? timegm(&time) : 0;
}

// A ticket keeps only the client's leaf, so it is told when the first certificate of the chain expires. A
// resumed session has no chain, and hands that time on to its new ticket.
int note_expiry_in_ticket(SSL* ssl, void*) noexcept {
  if (SSL_session_reused(ssl)) return 1;
  const STACK_OF(X509)* chain = SSL_get0_verified_chain(ssl);
  std::int64_t expiry = 0;
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    const std::int64_t own = expiry_of(sk_X509_value(chain, i));
    if (i == 0 || own < expiry) expiry = own;
  }
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &expiry, sizeof(expiry));
}

SSL_TICKET_RETURN ignore_expired_ticket(SSL*, SSL_SESSION* session, const unsigned char*, std::size_t,
                                        SSL_TICKET_STATUS status, void*) noexcept {
  if (status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW)
    return SSL_TICKET_RETURN_IGNORE_RENEW;
  void* noted = nullptr;
  std::size_t size = 0;
  std::int64_t expiry = 0;
  SSL_SESSION_get0_ticket_appdata(session, &noted, &size);
  if (size == sizeof(expiry)) std::memcpy(&expiry, noted, size);
  if (std::time(nullptr) >= expiry) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

void require_client_certificates(SSL_CTX* context, const PemFile& authorities) {
  const auto text = open_text(authorities);
  bool has_any = false;
  while (const Certificate authority = next_certificate(authorities, text.get())) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1 ||
        SSL_CTX_add_client_CA(context, authority.get()) != 1)
      reject(authorities, std::string{"cannot be used: "} + take_openssl_error());
    has_any = true;
  }
  if (!has_any) reject(authorities, "holds no certificate in PEM form");
  // An intermediate in the file is trusted by itself. Its root would also admit every other intermediate.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);

  // A resumed session is not verified again, so its ticket is valid only until the client's chain
  // expires, and while the authorities are the same.
  SSL_CTX_set_session_ticket_cb(context, note_expiry_in_ticket, ignore_expired_ticket, nullptr);
  std::array<unsigned char, SSL_MAX_SID_CTX_LENGTH> digest{};
  if (EVP_Digest(authorities.text.data(), authorities.text.size(), digest.data(), nullptr, EVP_sha256(),
                 nullptr) != 1 ||
      SSL_CTX_set_session_id_context(context, digest.data(), digest.size()) != 1)
    reject(authorities, std::string{"cannot be used: "} + take_openssl_error());
}

}  // namespace

PemFile PemFile::read(const char* setting, const std::string& path) {
  PemFile result{.name = std::string{setting} + " '" + path + "'"};
  try {
    // Without O_NONBLOCK, a pipe that nobody writes to would hold up the server for ever.
    const File file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "cannot be read"};
    std::array<char, 4096> piece;
    while (const ssize_t size = ::read(file.fd(), piece.data(), piece.size())) {
      if (size < 0) throw std::system_error(last_error(), "cannot be read");
      result.text.append(piece.data(), size);
      if (result.text.size() > kLargestPemFile)
        return {.name = result.name, .problem = "is larger than 1 MiB"};
    }
  } catch (const std::system_error& error) {
    if (const int code = error.code().value(); code == EMFILE || code == ENFILE || code == ENOMEM) throw;
    result.problem = error.what();
  }
  return result;
}

KeyPair KeyPair::read(const http::ServerOptions& options) {
  KeyPair pair{PemFile::read("tls_cert", options.tls_cert), PemFile::read("tls_key", options.tls_key), {}};
  if (!options.tls_client_ca.empty())
    pair.client_authorities = PemFile::read("tls_client_ca", options.tls_client_ca);
  return pair;
}

std::int64_t KeyPair::install_in(SSL_CTX* context) const {
  ERR_clear_error();
  const auto certificates = open_text(chain);
  const Certificate leaf = next_certificate(chain, certificates.get());
  if (!leaf) reject(chain, "holds no certificate in PEM form");

  bool is_encrypted = false;
  const OpenSslPtr<EVP_PKEY, EVP_PKEY_free> secret{
      PEM_read_bio_PrivateKey(open_text(key).get(), nullptr, refuse_passphrase, &is_encrypted)};
  if (!secret)
    reject(key, is_encrypted ? "needs a passphrase: decrypt it" : "holds no private key in PEM form");
  if (X509_check_private_key(leaf.get(), secret.get()) != 1)
    reject(key, "is not the key of the first certificate in " + chain.name);

  const auto require_usable = [this](bool is_usable) {
    if (!is_usable) reject(chain, std::string{"cannot be used: "} + take_openssl_error());
  };
  require_usable(SSL_CTX_use_certificate(context, leaf.get()) == 1 &&
                 SSL_CTX_use_PrivateKey(context, secret.get()) == 1);
  std::int64_t expiry = expiry_of(leaf.get());
  while (const Certificate issuer = next_certificate(chain, certificates.get())) {
    require_usable(SSL_CTX_add1_chain_cert(context, issuer.get()) == 1);
    expiry = std::min(expiry, expiry_of(issuer.get()));
  }
  if (client_authorities) require_client_certificates(context, *client_authorities);
  return expiry;
}

}  // namespace weft::detail
