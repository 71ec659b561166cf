// The incoming half of an Exchange.
#include <algorithm>

#include "server/message/exchange.h"
#include "server/message/spare_buffers.h"

namespace weft::detail {

std::size_t Exchange::read_body(std::span<char> buffer) {
  if (head.content_length == 0) return 0;
  const WaitingFor client{Phase::kClient};
  const IoGate::Guard guard = gate.enter_to_read();
  if (body_failure) fail_body(body_failure);
  return receive_body(buffer);
}

void Exchange::fail_body(Refusal failure) {
  body_failure = failure;
  throw http::Error{failure.status, std::string{failure.message}};
}

std::string_view Exchange::whole_body() {
  while (!has_whole_body_.load(std::memory_order_relaxed)) {
    if (body_.room().empty()) make_room_for_body();
    const std::size_t size = read_body(body_.room());
    body_.grow_by(size);
    if (room_for_body_.size() > 0) {
      room_for_body_.fill(size);
    } else if (body_.size() > kFreeBuffer && size > 0) {
      charge(MemoryUse::kBuffer, size);
    }
    if (size == 0) has_whole_body_.store(true, std::memory_order_release);
  }
  room_for_body_.release();
  return body_.view();
}

void Exchange::make_room_for_body() {
  // One byte more than the length, so that a read can report the end.
  const std::uint64_t enough = std::min(head.content_length.value_or(UINT64_MAX), UINT64_MAX - 1) + 1;
  const std::uint64_t first = head.content_length ? kMaxSmallBody + 1 : kFreeBuffer;
  const std::uint64_t capacity = std::min(enough, std::max<std::uint64_t>(first, 4 * body_.size()));
  if (capacity > kMaxSmallBody + 1) {
    // The client has shown that its body is large, so all of it gets room, or none.
    const std::uint64_t rest = head.content_length.value_or(capacity) - body_.size();
    if (room_for_body_.size() < rest && !room_for_body_.reserve(environment.memory, rest)) throw_for_memory();
  } else if (head.content_length > kMaxSmallBody) {
    // So far the length is only what the client claims. Claimed lengths may reserve a quarter of the budget,
    // so that some uploads are sure to finish in a flood. Other uploads go on only if their whole length
    // would fit now.
    const std::uint64_t length = *head.content_length;
    const bool may_reserve = length <= environment.memory.mark() / 4 &&
                             environment.memory.reserved() <= environment.memory.mark() / 4 - length;
    if (may_reserve ? !room_for_body_.reserve(environment.memory, length)
                    : !environment.memory.has_room(MemoryUse::kBulk, length))
      throw_for_memory();
  }
  if (spares && capacity > 2 * kMaxSmallBody) spares->enlarge(body_);
  body_.reserve(capacity);
}

bool Exchange::is_in_whole_body(std::string_view bytes) const noexcept {
  return has_whole_body() && !bytes.empty() && body_.owns(bytes);
}

std::string_view Exchange::decoded(std::string_view text, Plus plus) {
  if (text.find_first_of(plus == Plus::kSpace ? "%+" : "%") == std::string_view::npos) return text;
  if (const auto earlier = kept(text.data())) return *earlier;
  std::string result;
  percent_decode(text, plus, result);
  return keep(text.data(), std::move(result));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): try_emplace moves it.
std::string_view Exchange::keep(const char* origin, std::string text) {
  const std::scoped_lock guard{kept_mutex_};
  return kept_.try_emplace(origin, std::move(text)).first->second;
}

std::optional<std::string_view> Exchange::kept(const char* origin) {
  const std::scoped_lock guard{kept_mutex_};
  const auto found = kept_.find(origin);
  if (found == kept_.end()) return std::nullopt;
  return found->second;
}

}  // namespace weft::detail
