#include <weft/http/broadcast.h>

#include "server/sse/event_format.h"
#include "server/streaming/topic.h"
#include "server/websocket/frame.h"

namespace weft::http {

Broadcast::Broadcast() : topic_(std::make_shared<detail::Topic>()) {}

std::size_t Broadcast::publish(const Event& event) const {
  const auto as_event = detail::share_frame(detail::format_event(event));  // It checks the text.
  return topic_->publish(
      {detail::share_frame(detail::whole_frame(detail::Opcode::kText, event.data)), as_event});
}

std::size_t Broadcast::subscribers() const noexcept { return topic_->size(); }

std::uint64_t Broadcast::dropped() const noexcept { return topic_->dropped(); }

}  // namespace weft::http
