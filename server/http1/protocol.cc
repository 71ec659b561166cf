#include "server/http1/protocol.h"

#include <array>
#include <new>
#include <utility>

#include <weft/log.h>

#include "server/http1/http1_exchange.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxIdleExchanges = 32;

constexpr std::string_view kNoMemoryResponse =
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Type: text/plain\r\n"
    "Content-Length: 43\r\n\r\nThe server has no memory for this request.\n";
static_assert(kNoMemoryResponse.size() == kNoMemoryResponse.find("\r\n\r\n") + 4 + 43);

}  // namespace

/// Holds an exchange, and counts the connection as active, until the connection goes idle or closes.
class Http1Protocol::ActiveExchange {
 public:
  ActiveExchange(Http1Protocol& protocol, std::unique_ptr<Http1Exchange> lent) noexcept
      : exchange(std::move(lent)), protocol_(protocol) {
    protocol.pipeline_.counters().note_connection(true);
  }
  ActiveExchange(const ActiveExchange&) = delete;
  ActiveExchange& operator=(const ActiveExchange&) = delete;
  ~ActiveExchange() {
    protocol_.give(std::move(exchange));
    protocol_.pipeline_.counters().note_connection(false);
  }

  std::unique_ptr<Http1Exchange> exchange;

 private:
  Http1Protocol& protocol_;
};

Http1Protocol::Http1Protocol(Environment& environment, Pipeline& pipeline, ConnectionTable& connections)
    : environment_(environment), pipeline_(pipeline), connections_(connections), idle_(kMaxIdleExchanges) {}

Http1Protocol::~Http1Protocol() = default;

StatelessProtocol::Result Http1Protocol::serve(Connection& connection) {
  if (is_on_reserve_stack()) [[unlikely]] {
    refuse_without_stack(connection.transport());
    return Result::kClose;
  }
  std::unique_ptr<Http1Exchange> first = take();
  if (!first) return Result::kNoMemory;
  for (ActiveExchange active{*this, std::move(first)};;) {
    const Http1Exchange::Next next = active.exchange->serve(connection);
    if (next == Http1Exchange::Next::kIdle) return Result::kIdle;
    std::unique_ptr<Http1Exchange> successor = next == Http1Exchange::Next::kReplace ? take() : nullptr;
    if (!successor) return Result::kClose;
    successor->continue_from(*active.exchange);
    give(std::exchange(active.exchange, std::move(successor)));
  }
}

// Others need the reserve stack too, so this does not wait for a whole head.
void Http1Protocol::refuse_without_stack(Transport& transport) noexcept {
  static log::RateLimiter limiter{10s};
  if (limiter.admit()) log::warn("no stack could be had for a request, so it gets a 503");
  environment_.refusals.count(RefusalCause::kMemory);
  std::array<char, 2048> request;
  if (transport.try_read(request).error == 0) transport.try_write(kNoMemoryResponse);
}

// Null if there is no memory for another now.
std::unique_ptr<Http1Exchange> Http1Protocol::take() {
  if (std::unique_ptr<Http1Exchange> exchange = idle_.take()) [[likely]] {
    exchange->reuse();
    return exchange;
  }
  if (environment_.memory.is_exhausted()) return nullptr;
  return std::make_unique<Http1Exchange>(environment_, pipeline_);
}

void Http1Protocol::give(std::unique_ptr<Http1Exchange> exchange) noexcept {
  if (exchange->context.has_helpers()) [[unlikely]] {
    return keep_for_helpers(std::move(exchange));
  }
  exchange->recycle();
  idle_.give(std::move(exchange));
}

// If the exchange were used again, a view that a helper has captured would show another client's bytes.
[[gnu::noinline]] void Http1Protocol::keep_for_helpers(std::unique_ptr<Http1Exchange> exchange) noexcept {
  auto keep = [hold = ConnectionTable::Hold{connections_}, kept = std::move(exchange)]() mutable {
    kept->context.join_helpers(kNever);
    kept.reset();
  };
  try {
    environment_.context.spawn({.daemon = true, .runs_when_starved = true}, keep);
  } catch (const std::bad_alloc&) {
    keep();
  }
}

void Http1Protocol::sweep() noexcept { idle_.sweep(); }

void Http1Protocol::clear() noexcept { idle_.clear(); }

}  // namespace weft::detail
