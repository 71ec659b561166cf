// http::compress: a ResponseFilter that decides when the response starts.
#include <algorithm>
#include <bit>
#include <memory>

#include <weft/http/middleware.h>

#include "server/compression/coded_tags.h"
#include "server/compression/encoder.h"
#include "server/compression/negotiation.h"
#include "server/message/exchange.h"
#include "server/message/status.h"

namespace weft::detail {
namespace {

// An event stream holds its encoder for hours, and a server has thousands of them.
constexpr int kEventStreamWindowBits = 12;
constexpr int kStreamWindowBits = 15;

/// The body's size, if it is known.
std::optional<std::uint64_t> size_of_body(const ResponseState& response, bool is_whole) noexcept {
  return response.length(is_whole, /*is_head_request=*/false);
}

int window_bits_for(const ResponseState& response, bool is_whole) noexcept {
  if (same_name(without_parameters(response.header("content-type").value_or("")), "text/event-stream"))
    return kEventStreamWindowBits;
  const int most = is_whole ? kMaxWindowBits : kStreamWindowBits;
  const auto needed = static_cast<int>(std::bit_width(size_of_body(response, is_whole).value_or(UINT64_MAX)));
  return std::clamp(needed, kMinWindowBits, most);
}

/// Whether the response would be compressed for some client, if it were large enough.
bool is_candidate(const ResponseState& response) noexcept {
  bool is_off_limits = false;
  response.headers.for_each([&](const http::Header& each) {
    is_off_limits |= same_name(each.name, "content-encoding") ||
                     (same_name(each.name, "cache-control") && list_contains(each.value, "no-transform"));
  });
  return !is_off_limits && response.status != 204 &&
         is_compressible_type(response.header("content-type").value_or(""));
}

class CompressionFilter final : public ResponseFilter {
 public:
  CompressionFilter(Exchange& exchange, std::uint64_t min_size)
      : context_(exchange.context), min_size_(min_size) {
    if (const auto codings = acceptable_codings(exchange.head, kEncoderCodings); !codings.empty())
      coding_ = codings.front();
    has_coded_copy_ = remove_codings_from_conditions(exchange, coding_);
  }

  bool may_change_body(const ResponseState& response) const noexcept override {
    return !coding_.empty() && status_allows_body(response.status) && response.status != 206 &&
           !response.header("content-range") && is_candidate(response);
  }

  bool start(const RequestHead& request, ResponseState& response, bool is_whole) override {
    if (!is_candidate(response)) return false;
    vary_by_encoding(response);
    if (response.status == 304 && has_coded_copy_) add_coding_to_tag(response, coding_);
    const std::uint64_t size = size_of_body(response, is_whole).value_or(UINT64_MAX);
    if (!may_change_body(response) || size < min_size_ || size == 0) return false;
    // A client that has only half-closed can still read the response as it is.
    if (is_whole && context_.has_hung_up()) return false;

    // A handler may answer HEAD with a length alone. The compressed length is then unknown.
    const bool has_content = !(is_whole && request.method == "HEAD" && response.content().empty());
    if (has_content) encoder_ = make_encoder(coding_, window_bits_for(response, is_whole), next());
    response.set_header("Content-Encoding", coding_);
    add_coding_to_tag(response, coding_);
    // These describe the bytes before compression.
    response.headers.remove_if_name([](std::string_view name) {
      return same_name(name, "accept-ranges") || same_name(name, "content-digest") ||
             same_name(name, "repr-digest") || same_name(name, "content-md5");
    });
    response.hides_promised_length = true;
    return has_content;
  }

  void write(std::string_view part) override { sink().write(part); }
  void flush(bool is_last) override {
    sink().flush(is_last);
    if (is_last) encoder_.reset();
  }

 private:
  BodySink& sink() const noexcept { return encoder_ ? *encoder_ : next(); }

  const RequestContext& context_;
  const std::uint64_t min_size_;
  std::string_view coding_;  // Empty if the client accepts none.
  bool has_coded_copy_ = false;
  std::unique_ptr<BodySink> encoder_;
};

}  // namespace
}  // namespace weft::detail

namespace weft::http {

Middleware compress(const CompressOptions& options) {
  return [options](Request& request, Response& response, const Handler& next) {
    detail::Exchange& exchange = detail::Exchange::of(request);
    // With both --compress and a program's own middleware, the outer one does the work.
    if (!response.started() && !std::exchange(exchange.reply.may_compress, true))
      exchange.add_filter(std::make_unique<detail::CompressionFilter>(exchange, options.min_size));
    next(request, response);
  };
}

}  // namespace weft::http
