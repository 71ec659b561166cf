// Commands as bytes (RESP2), and which connection each needs.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <weft/redis.h>

namespace weft::detail::resp {

struct Request {
  enum class Needs : std::uint8_t {
    kAnyConnection,
    kOwnConnection,  ///< It may block.
    kTransaction,    ///< It refers to the connection's earlier or later commands.
    kNothingAllowed,
  };

  /// Throws std::invalid_argument.
  Request(std::string_view its_name, std::span<const Value> arguments);

  /// Throws std::logic_error unless it needs at most this.
  void check(Needs most) const;

  /// In capitals.
  std::string name;
  std::string bytes;
  Needs needs = Needs::kAnyConnection;
};

template <class... Arguments>
Request make_request(std::string_view name, const Arguments&... arguments) {
  return {name, std::array<Value, sizeof...(Arguments)>{value_of(arguments)...}};
}

/// Throws the server's Error, if the reply is one.
redis::Reply checked(redis::Reply reply);

/// The error for an unknown command quotes its arguments, which may be secrets.
std::string without_arguments(const std::string& error);

}  // namespace weft::detail::resp
