#include "server/pipeline/trace_state.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

// These are all the specification's.
constexpr std::size_t kMaxStateMembers = 32;
constexpr std::size_t kMaxStateKeyOrValue = 256;
constexpr std::size_t kStateSizeToPassOn = 512;
constexpr std::size_t kLargeStateMember = 128;

bool is_state_member(std::string_view member) noexcept {
  constexpr std::string_view kKeyCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_-*/@";
  constexpr std::string_view kFirstCharacters = kKeyCharacters.substr(0, kKeyCharacters.find('_'));
  const std::string_view key = take_until(member, '=');
  const std::string_view value = member;
  return key.find_first_of(kFirstCharacters) == 0 && key.size() <= kMaxStateKeyOrValue &&
         key.find_first_not_of(kKeyCharacters) == std::string_view::npos && !value.empty() &&
         value.size() <= kMaxStateKeyOrValue &&
         std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
}

/// Empties members until the rest fit: first the large ones and then any, each from the end, which is oldest.
void shorten_state(std::span<std::string_view> members) noexcept {
  std::size_t size = 0;  // With a comma after each.
  for (const std::string_view member : members) size += member.size() + 1;
  for (const std::size_t spared : {kLargeStateMember, std::size_t{0}}) {
    for (auto member = members.rbegin(); member != members.rend() && size > kStateSizeToPassOn + 1;
         ++member) {
      if (member->size() <= spared) continue;
      size -= member->size() + 1;
      *member = {};
    }
  }
}

}  // namespace

std::string trace_state_to_pass_on(std::string_view list) {
  std::array<std::string_view, kMaxStateMembers> members;
  std::size_t count = 0;
  while (!list.empty()) {
    const std::string_view member = trim(take_until(list, ','));
    if (member.empty()) continue;
    if (count == members.size() || !is_state_member(member)) return {};
    members[count++] = member;
  }
  shorten_state(std::span{members}.first(count));

  std::string state;
  for (const std::string_view member : members) {
    if (!member.empty()) state.append(state.empty() ? "" : ",").append(member);
  }
  return state;
}

}  // namespace weft::detail
