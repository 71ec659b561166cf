#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/message/buffer.h"
#include "server/message/header_list.h"

namespace weft::detail {

/// A response with a status from 102 to 199.
struct InterimResponse {
  int status;
  HeaderList headers{};
};

/// Whether a field describes the connection or the framing, and so belongs only in a final response's head.
bool is_framing_field(std::string_view name) noexcept;
/// Adds to the trailers, or to the headers of an interim response. Throws std::invalid_argument.
void add_extra_field(HeaderList& fields, std::string_view name, std::string_view value);

/// A response that is being made or sent. http::Response is the handler's view of it.
struct ResponseState {
  enum class Earlier { kReplace, kKeep };
  /// Throws std::invalid_argument for a header that would corrupt the response, and then changes nothing.
  void set_header(std::string_view name, std::string_view value, Earlier earlier = Earlier::kReplace);
  void remove_header(std::string_view name) noexcept;
  std::optional<std::string_view> header(std::string_view name) const noexcept;

  /// What is not yet sent of the body.
  std::string_view content() const noexcept { return borrowed.data() ? borrowed : body.view(); }
  void clear_content() noexcept {
    body.clear();
    borrowed = {};
  }

  /// The Content-Length to send, if it is known. `is_whole` says that content() is all of the body. A handler
  /// that skips its body for HEAD has not said that the length is zero.
  std::optional<std::uint64_t> length(bool is_whole, bool is_head_request) const noexcept {
    if (promised_length && !hides_promised_length) return promised_length;
    if (!is_whole || (is_head_request && content().empty())) return std::nullopt;
    return content().size();
  }
  /// The body's size once the content and `more` are sent. Throws std::logic_error if that is more than
  /// promised.
  std::uint64_t checked_total(std::string_view more) const;

  /// Makes it a plain-text error. Headers that do not describe the old body stay, as those of CORS and Vary
  /// must. No cache may do more with the error than it could have done with the old response.
  void replace_with_error(int code, std::string_view message);

  void reset() noexcept {
    status = 200;
    headers.clear();
    trailers.clear();
    clear_content();
    if (owner) owner.reset();
    default_type = {};
    promised_length.reset();
    sent = protocol_error = 0;
    has_type = has_date = has_upgrade = wants_close = started = is_wound_up = hides_promised_length =
        may_compress = hides_status = false;
  }

  int status = 200;
  /// Content-Length and Connection are not among them, because each protocol says those in its own way.
  HeaderList headers;
  Buffer body;
  /// In place of `body`: bytes that last as long as the request, and so need no copy.
  std::string_view borrowed;
  /// What `borrowed` is a view of, if the handler has given it away or shared it.
  std::shared_ptr<const std::string> owner;
  /// For when no Content-Type is set.
  std::string_view default_type;
  std::optional<std::uint64_t> promised_length;
  std::uint64_t sent = 0;
  bool has_type = false;
  bool has_date = false;
  bool has_upgrade = false;
  bool wants_close = false;
  bool started = false;
  /// A drain or a deadline has ended a stream between two of its messages. So the response is complete, even
  /// if the handler then exits with Cancelled.
  bool is_wound_up = false;
  /// A filter changes the body's size. The handler is still held to its promise, but the client is not told
  /// it.
  bool hides_promised_length = false;
  /// Whether http::compress wraps the handler.
  bool may_compress = false;
  /// The client is sent 200, and a RouteProtocol tells it the outcome. Metrics and logs have `status`.
  bool hides_status = false;
  /// That outcome, once it is an error.
  std::uint8_t protocol_error = 0;
  HeaderList trailers;
};

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

}  // namespace weft::detail
