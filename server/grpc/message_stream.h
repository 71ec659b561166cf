#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/message/exchange.h"

namespace weft::detail {

/// A call's messages as bytes. On the wire each follows a flag that says whether it is compressed, and its
/// size.
class MessageStream {
 public:
  /// Answers are compressed if the request is, with gzip.
  MessageStream(Exchange& its_exchange, std::size_t max_size);

  /// Nothing at the end of the request. Throws grpc::Error.
  std::optional<std::string> receive();
  /// The message of a unary call.
  std::string receive_only();
  /// The last one goes out with the trailers.
  void send(std::string_view message, bool is_last = false) {
    send_appended(blank_prefix() + std::string{message}, is_last);
  }
  /// The same with no copy, for a message that has been appended to a blank_prefix().
  void send_appended(std::string framed, bool is_last);
  static std::string blank_prefix();

  Exchange& exchange;

 private:
  std::size_t fill(std::span<char> buffer);
  std::string decompress(std::string_view bytes) const;
  void check_size(std::size_t size) const;

  const std::size_t max_size_;
  const std::string_view coding_;
};

}  // namespace weft::detail
