#include "server/files/conditions.h"

#include <optional>

#include "server/message/date_parser.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

enum class WeakTags : bool { kDiffer, kMatch };

// A tag may hold a comma, so the list is split at its quotes.
bool lists_tag(std::string_view list, std::string_view tag, WeakTags weak_tags) noexcept {
  if (list == "*") return true;
  for (;;) {
    list.remove_prefix(std::min(list.find_first_not_of(", \t"), list.size()));
    const bool is_weak = list.starts_with("W/");
    if (is_weak) list.remove_prefix(2);
    const std::size_t last = list.find('"', 1);
    if (!list.starts_with('"') || last == std::string_view::npos) return false;
    if (list.substr(0, last + 1) == tag && (!is_weak || weak_tags == WeakTags::kMatch)) return true;
    list.remove_prefix(last + 1);
  }
}

/// The conditions of a request, each empty if it has no such header.
struct Conditions {
  Conditions(std::span<const http::Header> headers, std::string_view tag) noexcept {
    for (const auto& [name, value] : headers) {
      // These take one value, so a second line leaves them with none that is valid.
      const auto set_once = [text = value](auto& field) { field = field ? std::string_view{} : text; };
      if (same_name(name, "if-match")) {
        if_match = if_match.value_or(false) || lists_tag(value, tag, WeakTags::kDiffer);
      } else if (same_name(name, "if-none-match")) {
        if_none_match = if_none_match.value_or(true) && !lists_tag(value, tag, WeakTags::kMatch);
      } else if (same_name(name, "if-unmodified-since")) {
        set_once(if_unmodified_since);
      } else if (same_name(name, "if-modified-since")) {
        set_once(if_modified_since);
      } else if (same_name(name, "if-range")) {
        set_once(if_range);
      } else if (same_name(name, "range")) {
        set_once(range);
      }
    }
  }

  std::optional<bool> if_match;
  std::optional<bool> if_none_match;
  std::optional<std::string_view> if_unmodified_since;
  std::optional<std::string_view> if_modified_since;
  std::optional<std::string_view> if_range;
  std::optional<std::string_view> range;
};

}  // namespace

// In the order of section 13.2.2. A tag overrules a date, and a date that is not valid is ignored.
Verdict judge_conditions(std::span<const http::Header> headers, const std::optional<Validators>& file,
                         std::time_t now) noexcept {
  const Conditions asked{headers, file ? file->entity_tag : std::string_view{}};
  const auto date_in = [&](const std::optional<std::string_view>& field) {
    return file && field ? parse_http_date(*field, now) : std::nullopt;
  };

  const auto unmodified_since = date_in(asked.if_unmodified_since);
  if (!asked.if_match.value_or(!unmodified_since || file->modified <= *unmodified_since))
    return {.status = 412};
  const auto modified_since = date_in(asked.if_modified_since);
  if (!asked.if_none_match.value_or(!modified_since || file->modified > *modified_since))
    return {.status = 304};
  if (asked.if_range &&
      !(file && (*asked.if_range == file->entity_tag || date_in(asked.if_range) == file->modified)))
    return {};
  return {.range = asked.range.value_or("")};
}

}  // namespace weft::detail
