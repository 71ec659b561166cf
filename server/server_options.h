#pragma once

#include <cstddef>
#include <string_view>

#include <weft/http/server.h>

namespace weft::detail {

/// A member of ServerOptions::also_listen.
struct ExtraListener {
  /// Throws std::invalid_argument.
  static ExtraListener parse(std::string_view text);

  /// For net::Listener. It is a view of the text.
  std::string_view address;
  bool is_secure = false;
};

/// Throws std::invalid_argument, naming the option that is wrong.
http::ServerOptions validated(const http::ServerOptions& options);

/// The default of `max_connections`, from the limits on descriptors and memory.
std::size_t affordable_connections(bool is_secure);

/// The lowest of `max_memory`, the cgroup's limit and the machine's memory.
std::uint64_t memory_limit_for(const http::ServerOptions& options);

}  // namespace weft::detail
