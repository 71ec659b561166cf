// The incoming half of an Exchange.
#include <algorithm>

#include "server/message/exchange.h"

namespace weft::detail {

std::size_t Exchange::read_body(std::span<char> buffer) {
  if (head.content_length == 0) return 0;
  const WaitingFor client{Phase::kClient};
  const IoGate::Guard guard = gate.enter_to_read();
  const RequestsOwnLock uncounted;
  if (progress.body_failure) fail_body(progress.body_failure);
  return receive_body(buffer);
}

void Exchange::fail_body(Refusal failure) {
  progress.body_failure = failure;
  throw http::Error{failure.status, std::string{failure.message}};
}

std::string_view Exchange::whole_body() {
  while (!has_whole_body_.load(std::memory_order_relaxed)) {
    if (body_.room().empty()) make_room_for_body();
    const std::size_t size = read_body(body_.room());
    body_.grow_by(size);
    if (size > 0 && body_.size() > max_whole_body_size()) fail_body(kBodyTooLarge);
    if (size == 0) has_whole_body_.store(true, std::memory_order_release);
  }
  return body_.view();
}

// The buffer grows as bytes come, since a length is only a claim.
void Exchange::make_room_for_body() {
  // One byte more than the length, so that a read can report the end.
  const std::uint64_t enough = std::min(head.content_length.value_or(UINT64_MAX), UINT64_MAX - 1) + 1;
  const std::uint64_t first = head.content_length ? 64 * kKiB + 1 : 4 * kKiB;
  body_.reserve_and_touch(std::min(enough, std::max<std::uint64_t>(first, 4 * body_.size())));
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
