#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "server/client/connection_pool.h"
#include "server/client/outgoing.h"
#include "server/client/response_reader.h"
#include "server/client/upload.h"

namespace weft::detail {

/// One request and its response. It holds a connection until the body ends or a step fails.
class Call {
 public:
  /// Throws std::invalid_argument for a malformed request.
  Call(const std::shared_ptr<ConnectionPool>& pool, http::ClientRequest request);

  /// Sends the request, and waits for the head.
  void start();
  const ResponseHead& head() const noexcept { return reader_.head(); }

  std::size_t read(std::span<char> buffer);
  std::string_view whole_body();

 private:
  void exchange_heads();
  bool try_kept_connection();
  std::size_t read_some(std::span<char> buffer);
  /// Runs a step of the reader, and prefers the upload's failure to the ending that it causes.
  template <class Step>
  void receive(Step step);

  void finish();
  /// Ends the call with the exception that is being handled.
  [[noreturn]] void fail();

  const Outgoing request_;
  const std::uint64_t max_body_size_;
  ResponseReader reader_;
  Buffer body_;
  std::exception_ptr failure_;
  std::optional<ConnectionPool::Lease> lease_;
  UpstreamMetrics& metrics_;
  std::optional<Upload> upload_;  // After the lease, whose connection it uses.
};

}  // namespace weft::detail
