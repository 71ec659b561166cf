// A TLS peer for tests, which shares no I/O with the code under test. Link to OpenSSL::SSL.
#pragma once

#include <openssl/err.h>

#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/net.h>
#include <weft/sync.h>

#include "server/tls/openssl.h"

namespace weft {

/// Has the calls of a net::Stream, and like it lets one fiber or thread read while another writes. An end
/// without a close_notify is an error. The constructors wait for the handshake, and throw std::system_error.
class TlsStream {
 public:
  using Session = detail::OpenSslPtr<SSL_SESSION, SSL_SESSION_free>;

  struct Options {
    std::string ca_file;
    /// The one protocol to offer by ALPN, if any.
    std::string protocol{};
    int version = TLS1_3_VERSION;
    SSL_SESSION* resume = nullptr;
    /// Files with a certificate to show, if any.
    std::string certificate_file{};
    std::string key_file{};
  };

  /// A client.
  TlsStream(const std::string& address, const Options& options) : stream_(net::dial(address)) {
    const Context context{SSL_CTX_new(TLS_client_method())};
    SSL_CTX_load_verify_file(context.get(), options.ca_file.c_str());
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_max_proto_version(context.get(), options.version);
    if (!options.certificate_file.empty()) {
      SSL_CTX_use_certificate_chain_file(context.get(), options.certificate_file.c_str());
      SSL_CTX_use_PrivateKey_file(context.get(), options.key_file.c_str(), SSL_FILETYPE_PEM);
    }
    if (!options.protocol.empty()) {
      const std::string list = static_cast<char>(options.protocol.size()) + options.protocol;
      SSL_CTX_set_alpn_protos(context.get(), reinterpret_cast<const unsigned char*>(list.data()),
                              static_cast<unsigned>(list.size()));
    }
    ssl_.reset(SSL_new(context.get()));
    if (options.resume) SSL_set_session(ssl_.get(), options.resume);
    shake_hands(SSL_connect);
  }

  /// A server. Given `client_ca_file`, it requires a client certificate.
  TlsStream(net::Stream accepted, const std::string& certificate_file, const std::string& key_file,
            const std::string& client_ca_file = {})
      : stream_(std::move(accepted)) {
    const Context context{SSL_CTX_new(TLS_server_method())};
    SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM);
    if (!client_ca_file.empty()) {
      SSL_CTX_load_verify_file(context.get(), client_ca_file.c_str());
      SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    }
    ssl_.reset(SSL_new(context.get()));
    shake_hands(SSL_accept);
  }

  std::size_t read(std::span<char> buffer, std::error_code& error) {
    std::size_t size = 0;
    error.clear();
    const auto step = [&](SSL* ssl) { return SSL_read_ex(ssl, buffer.data(), buffer.size(), &size); };
    while (!error && wants_input(step, error)) receive(error);
    return size;
  }

  std::size_t read(std::span<char> buffer) {
    std::error_code error;
    const std::size_t size = read(buffer, error);
    if (error) throw std::system_error(error, "cannot read over TLS");
    return size;
  }

  void write(std::string_view data) { stream_.write(seal(data)); }
  void write(std::string_view data, std::error_code& error) { stream_.write(seal(data), error); }

  /// The records that `write` would send, for a test to send in its own way.
  std::string seal(std::string_view data) {
    const std::scoped_lock guard{*mutex_};
    if (!data.empty()) SSL_write(ssl_.get(), data.data(), static_cast<int>(data.size()));
    std::string records(BIO_ctrl_pending(SSL_get_wbio(ssl_.get())), '\0');
    BIO_read(SSL_get_wbio(ssl_.get()), records.data(), static_cast<int>(records.size()));
    return records;
  }

  /// Sends close_notify, and then half-closes.
  void shutdown_write() {
    std::error_code ignored;
    wants_input(SSL_shutdown, ignored);
    write({}, ignored);
    stream_.shutdown_write();
  }
  void close() noexcept { stream_.close(); }
  int native_handle() const noexcept { return stream_.native_handle(); }

  net::Stream& socket() noexcept { return stream_; }
  SSL* ssl() const noexcept { return ssl_.get(); }

  std::string protocol() const {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &name, &size);
    return {name, name + size};
  }
  /// In TLS 1.3 the ticket comes after the handshake, so read something first.
  Session session() const { return Session{SSL_SESSION_dup(SSL_get_session(ssl_.get()))}; }
  bool was_resumed() const { return SSL_session_reused(ssl_.get()) == 1; }

 private:
  using Context = detail::OpenSslPtr<SSL_CTX, SSL_CTX_free>;

  void shake_hands(int (*step)(SSL*)) {
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    std::error_code error;
    for (bool goes_on = true; goes_on && !error;) {
      goes_on = wants_input(step, error);
      write({});
      if (goes_on) receive(error);
    }
    if (error) throw std::system_error(error, "the TLS handshake failed");
  }

  template <class Step>
  bool wants_input(Step step, std::error_code& error) {
    const std::scoped_lock guard{*mutex_};
    ERR_clear_error();
    const int result = SSL_get_error(ssl_.get(), step(ssl_.get()));
    if (result == SSL_ERROR_SSL) error = std::make_error_code(std::errc::protocol_error);
    ERR_clear_error();
    return result == SSL_ERROR_WANT_READ;
  }

  void receive(std::error_code& error) {
    std::string bytes(32768, '\0');
    const std::size_t size = stream_.read(bytes, error);
    if (size == 0 && !error) error = std::make_error_code(std::errc::connection_aborted);
    const std::scoped_lock guard{*mutex_};
    BIO_write(SSL_get_rbio(ssl_.get()), bytes.data(), static_cast<int>(size));
  }

  net::Stream stream_;
  detail::OpenSslPtr<SSL, SSL_free> ssl_;
  std::unique_ptr<Mutex> mutex_ = std::make_unique<Mutex>();
};

/// Text in which a lost, repeated or misplaced record would show.
inline std::string patterned(std::size_t size) {
  std::string text;
  for (int line = 0; text.size() < size; ++line) text.append(std::to_string(line)).append(997, 'x');
  return text.substr(0, size);
}

/// Reads up to and including `mark`, or else to the end.
inline std::string read_through(TlsStream& stream, std::string_view mark) {
  std::string text;
  std::error_code error;
  for (char byte = 0; !text.ends_with(mark) && stream.read({&byte, 1}, error) > 0;) text += byte;
  return text;
}

}  // namespace weft
