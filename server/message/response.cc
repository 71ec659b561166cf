#include <weft/http/message.h>

#include "server/message/exchange.h"

namespace weft::http {
namespace {

using detail::ResponseState;

// Writes gather up to this, so that a small response gets a length and one packet.
constexpr std::size_t kMaxGathered = std::size_t{16} * 1024;

/// Gives access to the reply for one change. A change by a helper fiber races with the end of the handler, so
/// a request that has helpers takes a lock.
class ReplyAccess {
 public:
  explicit ReplyAccess(detail::Exchange& exchange)
      : exchange_(exchange),
        guard_(exchange.context.is_shared() ? exchange.gate.exclude_writers() : detail::IoGate::Guard{}) {}

  bool has_handler_ended() const noexcept { return !exchange_.gate.is_open(); }

  ResponseState& unsent() const {
    if (has_handler_ended()) {
      throw std::logic_error(
          "the handler has returned, so its response is sent: make it wait for this fiber, with weft::async");
    }
    return exchange_.reply;
  }

  ResponseState& unstarted() const {
    if (unsent().started) throw std::logic_error("the response has started, so only write() can add to it");
    return exchange_.reply;
  }

 private:
  detail::Exchange& exchange_;
  detail::IoGate::Guard guard_;
};

void set_body(detail::Exchange& exchange, std::string_view content, std::string_view type) {
  const ReplyAccess access{exchange};
  ResponseState& reply = access.unstarted();
  reply.clear_content();
  if (exchange.is_in_whole_body(content)) {
    reply.borrowed = content;
  } else {
    reply.body.append(content);
  }
  if (!type.empty()) reply.default_type = type;
}

}  // namespace

Response& Response::status(int code) {
  if (code < 200 || code > 599) throw std::invalid_argument("a response's status must be from 200 to 599");
  ReplyAccess{exchange_}.unstarted().status = code;
  return *this;
}

int Response::status() const noexcept { return exchange_.reply.status; }

Response& Response::header(std::string_view name, std::string_view value) {
  ReplyAccess{exchange_}.unstarted().set_header(name, value, ResponseState::Earlier::kReplace);
  return *this;
}

Response& Response::add_header(std::string_view name, std::string_view value) {
  ReplyAccess{exchange_}.unstarted().set_header(name, value, ResponseState::Earlier::kKeep);
  return *this;
}

Response& Response::remove_header(std::string_view name) {
  ReplyAccess{exchange_}.unstarted().remove_header(name);
  return *this;
}

void Response::interim(int status, std::span<const Header> headers) {
  if (status < 102 || status > 199)
    throw std::invalid_argument("an interim response's status must be from 102 to 199");
  detail::InterimResponse interim{status};
  for (const auto& [name, value] : headers) detail::add_extra_field(interim.headers, name, value);
  exchange_.send_interim(interim);
}

Response& Response::trailer(std::string_view name, std::string_view value) {
  detail::add_extra_field(ReplyAccess{exchange_}.unsent().trailers, name, value);
  return *this;
}

std::optional<std::string_view> Response::header(std::string_view name) const noexcept {
  return exchange_.reply.header(name);
}

void Response::body(std::string_view content) { set_body(exchange_, content, {}); }
void Response::text(std::string_view content) { set_body(exchange_, content, detail::kPlainText); }
void Response::html(std::string_view content) { set_body(exchange_, content, "text/html; charset=utf-8"); }
void Response::json(std::string_view content) { set_body(exchange_, content, "application/json"); }

// A small body is copied, which is cheaper than keeping it.
void Response::take(std::string content, void (Response::*set)(std::string_view)) {
  if (content.size() <= kMaxGathered) return (this->*set)(content);
  (this->*set)({});
  shared_body(std::make_shared<const std::string>(std::move(content)));
}

void Response::shared_body(std::shared_ptr<const std::string> content) {
  if (!content) throw std::invalid_argument("a shared body must not be null");
  const ReplyAccess access{exchange_};
  ResponseState& reply = access.unstarted();
  reply.clear_content();
  reply.borrowed = *content;
  reply.owner = std::move(content);
}

void Response::write(std::string_view content) {
  {
    const ReplyAccess access{exchange_};
    if (access.has_handler_ended()) throw Cancelled{Cause::kRequestDone};
    ResponseState& reply = exchange_.reply;
    if (!reply.borrowed.data() && reply.body.size() + content.size() <= kMaxGathered)
      return reply.body.append(content);
  }
  exchange_.send_part(content);
}

void Response::flush() { exchange_.send_part({}); }

bool Response::started() const noexcept { return exchange_.reply.started; }

}  // namespace weft::http
