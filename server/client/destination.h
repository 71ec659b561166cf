#pragma once

#include <compare>
#include <string>

namespace weft::detail {

struct ForwardProxy;

/// Where a call goes, and how. Calls to the same one share connections.
struct Destination {
  auto operator<=>(const Destination&) const = default;

  /// As "host:port", in lower case. It names the upstream in metrics.
  std::string address;
  bool is_secure = false;
  /// Null for a direct call. The pool owns it.
  const ForwardProxy* proxy = nullptr;
};

}  // namespace weft::detail
