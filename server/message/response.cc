#include <weft/http/message.h>

#include "server/message/exchange.h"

namespace weft::http {
namespace {

using detail::Draft;

// Writes gather up to this, so that a small response gets a length and one packet.
constexpr std::size_t kMostGathered = std::size_t{16} * 1024;

bool is_handled(const detail::Exchange& exchange) noexcept {
  return exchange.is_handled.load(std::memory_order_relaxed);
}

Draft& unstarted(detail::Exchange& exchange) {
  if (is_handled(exchange)) {
    throw std::logic_error(
        "the handler has returned, so its response is sent: make it wait for this fiber, with weft::async");
  }
  if (exchange.draft.started)
    throw std::logic_error("the response has started, so only write() can add to it");
  return exchange.draft;
}

}  // namespace

Response& Response::status(int code) {
  if (code < 200 || code > 599) throw std::invalid_argument("a response's status must be from 200 to 599");
  unstarted(exchange_).status = code;
  return *this;
}

int Response::status() const noexcept { return exchange_.draft.status; }

Response& Response::header(std::string_view name, std::string_view value) {
  unstarted(exchange_).set_field(name, value, Draft::Earlier::kReplace);
  return *this;
}

Response& Response::add_header(std::string_view name, std::string_view value) {
  unstarted(exchange_).set_field(name, value, Draft::Earlier::kKeep);
  return *this;
}

std::optional<std::string_view> Response::header(std::string_view name) const noexcept {
  return exchange_.draft.field(name);
}

void Response::body(std::string_view content) {
  Draft& draft = unstarted(exchange_);
  draft.clear_content();
  if (exchange_.is_in_whole_body(content)) {
    draft.borrowed = content;
  } else {
    draft.body.append(content);
  }
}

void Response::text(std::string_view content) {
  body(content);
  exchange_.draft.default_type = detail::kPlainText;
}

void Response::html(std::string_view content) {
  body(content);
  exchange_.draft.default_type = "text/html; charset=utf-8";
}

void Response::json(std::string_view content) {
  body(content);
  exchange_.draft.default_type = "application/json";
}

void Response::write(std::string_view content) {
  if (is_handled(exchange_)) throw Cancelled{Cause::kRequestDone};
  Draft& draft = exchange_.draft;
  if (draft.borrowed.data() || draft.body.size() + content.size() > kMostGathered)
    return exchange_.send_part(content);
  draft.body.append(content);
}

void Response::flush() { exchange_.send_part({}); }

bool Response::started() const noexcept { return exchange_.draft.started; }

}  // namespace weft::http
