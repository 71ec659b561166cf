#include "server/http2/request_fields.h"

#include <charconv>

#include "server/message/syntax.h"

namespace weft::detail::http2 {
namespace {

constexpr std::size_t kMaxFieldsKept = 256;

Refusal check_method_and_target(RequestHead& head, std::string_view target) {
  if (head.method == "CONNECT") return {501, "This server is no proxy, and does not take CONNECT."};
  if (!is_token(head.method)) return {400, "The method is not a token."};
  if (!target.starts_with('/') && (target != "*" || head.method != "OPTIONS"))
    return {400, "The target is not a path."};
  return head.target.parse(target);
}

}  // namespace

void RequestFields::add(std::string_view name, std::string_view value) {
  size_ += line_size(name, value);
  if (size_ > max_size_) {
    is_target_too_long_ |= name == ":path";
    // :method may come after the limit is reached, and decides whether the refusal has a body.
    if (name != ":method" || value != "HEAD") return;
  }
  if (name == "cookie") {  // RFC 9113, section 8.2.3.
    if (!cookies_.empty()) cookies_.append("; ");
    return cookies_.append(value);
  }
  text_.append(name);
  text_.append(value);
  sizes_.push_back({static_cast<std::uint32_t>(name.size()), static_cast<std::uint32_t>(value.size())});
}

Refusal RequestFields::finish(RequestHead& head, bool has_body) {
  head.version = "HTTP/2.0";
  head.method = head.host = head.target.origin_form = head.target.path = {};
  head.headers.clear();
  head.expects_continue = false;
  head.keep_alive = true;

  std::string_view target;
  const char* next = text_.data();
  for (const Sizes sizes : sizes_) {
    const std::string_view name{next, sizes.name};
    const std::string_view value{end_of(name), sizes.value};
    next = end_of(value);
    if (name == ":method") {
      head.method = value;
    } else if (name == ":path") {
      target = value;
    } else if (name == ":authority" || (name == "host" && head.host.empty())) {
      head.headers.push_back({"host", head.host = value});
    } else if (!name.starts_with(':') && (name != "host" || !same_name(value, head.host))) {
      head.headers.push_back({name, trim(value)});
    }
  }
  if (!cookies_.empty()) head.headers.push_back({"cookie", cookies_.view()});

  if (is_target_too_long_)
    return {414, "The target is longer than the server allows.", RefusalCause::kHeaderSize};
  const Refusal refusal = check_method_and_target(head, target);
  if (size_ > max_size_)
    return {431, "The request's headers are larger than the server allows.", RefusalCause::kHeaderSize,
            !refusal};
  return refusal ? refusal : check_headers(head, has_body);
}

Refusal RequestFields::check_headers(RequestHead& head, bool has_body) const noexcept {
  if (!is_authority(head.host)) {
    if (!head.header("content-type").value_or("").starts_with("application/grpc"))
      return {400, "The authority is not a host and port."};
    // gRPC clients send their target there, which may be a list of addresses. Such a call has no host.
    std::erase_if(head.headers, [](const http::Header& each) { return each.name == "host"; });
    head.host = {};
  }
  head.content_length = has_body ? std::nullopt : std::optional<std::uint64_t>{0};
  for (const auto& [name, value] : head.headers) {
    if (name == "content-length") {
      std::from_chars(value.data(), end_of(value), head.content_length.emplace());
    } else if (name == "host" && value.data() != head.host.data()) {
      return {400, "The Host header differs from the authority."};
    } else if (name == "expect") {
      if (!same_name(value, "100-continue"))
        return {417, "The only expectation that the server meets is 100-continue."};
      head.expects_continue = true;
    }
  }
  return {};
}

void RequestFields::recycle() noexcept {
  size_ = 0;
  is_target_too_long_ = false;
  sizes_.clear();
  if (sizes_.capacity() > kMaxFieldsKept) sizes_ = std::vector<Sizes>{};
  text_.recycle();
  cookies_.recycle();
}

void RequestFields::reuse() noexcept {
  text_.reuse();
  cookies_.reuse();
}

}  // namespace weft::detail::http2
