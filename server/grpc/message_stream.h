#pragma once

#include <array>
#include <cstddef>
#include <optional>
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

  /// Nothing at the end of the request. Throws grpc::Error. A call that is interrupted loses no bytes.
  std::optional<std::string> receive() { return next(true); }
  /// The message of a call that has one. The client may not take its time.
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
  using Prefix = std::array<char, 5>;

  std::optional<std::string> next(bool may_be_silent);
  std::string decompress(std::string_view bytes) const;
  void check_size(std::size_t size) const;

  const std::size_t max_size_;
  const std::string_view coding_;
  // The message that is arriving.
  Prefix prefix_{};
  std::size_t prefix_read_ = 0;
  std::string message_;
  std::size_t message_read_ = 0;
};

}  // namespace weft::detail
