// Certificates for tests, made as they run. Link to OpenSSL::SSL.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <chrono>
#include <stdexcept>
#include <string>

#include <weft/http/server.h>

#include "server/tls/openssl.h"
#include "tests/scratch_directory.h"

namespace weft {

/// A root, and an intermediate that signs servers' certificates. So a server must send its chain.
class TestAuthority {
 public:
  TestAuthority() : TestAuthority(std::chrono::hours{48}, std::chrono::hours{48}) {}
  TestAuthority(std::chrono::seconds root_lifetime, std::chrono::seconds intermediate_lifetime)
      : root_(make("root", nullptr, "basicConstraints", "critical,CA:TRUE", root_lifetime)),
        intermediate_(
            make("intermediate", &root_, "basicConstraints", "critical,CA:TRUE", intermediate_lifetime)),
        ca_file_(directory_.write("ca.pem", pem_of(root_))) {}

  const std::string& ca_file() const { return ca_file_; }

  /// Returns `options` with the files of a new certificate.
  http::ServerOptions secure(http::ServerOptions options = {},
                             const std::string& names = "DNS:localhost,IP:127.0.0.1",
                             std::chrono::seconds lifetime = std::chrono::hours{24}) {
    const Identity leaf = make("server", &intermediate_, "subjectAltName", names, lifetime);
    const Text key{BIO_new(BIO_s_mem())};
    PEM_write_bio_PrivateKey(key.get(), leaf.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    const std::string name = std::to_string(serial_);
    options.tls_cert = directory_.write(name + ".crt", pem_of(leaf) + pem_of(intermediate_));
    options.tls_key = directory_.write(name + ".key", contents_of(key));
    return options;
  }

 private:
  using Text = detail::OpenSslPtr<BIO, BIO_free>;

  struct Identity {
    detail::OpenSslPtr<EVP_PKEY, EVP_PKEY_free> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
    detail::OpenSslPtr<X509, X509_free> certificate{X509_new()};
  };

  Identity make(const char* name, const Identity* issuer, const char* extension, const std::string& value,
                std::chrono::seconds lifetime) {
    Identity made;
    if (!issuer) issuer = &made;
    X509* certificate = made.certificate.get();
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), ++serial_);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime.count());
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get()));
    X509_set_pubkey(certificate, made.key.get());
    const detail::OpenSslPtr<X509_EXTENSION, X509_EXTENSION_free> added{
        X509V3_EXT_nconf(nullptr, nullptr, extension, value.c_str())};
    if (!added || !X509_add_ext(certificate, added.get(), -1) ||
        !X509_sign(certificate, issuer->key.get(), EVP_sha256())) {
      throw std::runtime_error(detail::take_openssl_error());
    }
    return made;
  }

  static std::string contents_of(const Text& text) {
    std::string contents(BIO_ctrl_pending(text.get()), '\0');
    BIO_read(text.get(), contents.data(), static_cast<int>(contents.size()));
    return contents;
  }

  static std::string pem_of(const Identity& identity) {
    const Text text{BIO_new(BIO_s_mem())};
    PEM_write_bio_X509(text.get(), identity.certificate.get());
    return contents_of(text);
  }

  ScratchDirectory directory_;
  long serial_ = 0;
  Identity root_;
  Identity intermediate_;
  std::string ca_file_;
};

}  // namespace weft
