#include "server/pipeline/credentials.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr auto kCredentialWords = std::to_array<std::string_view>(
    {"assertion", "auth", "bearer", "cookie", "credential", "jwt", "key", "licen", "pass", "pwd", "secret",
     "session", "signature", "ticket", "token"});
// The last begins every JSON Web Token.
constexpr auto kCredentialStarts = std::to_array<std::string_view>({"Basic ", "Bearer ", "eyJ"});

}  // namespace

bool is_credential(const http::Header& header) noexcept {
  const auto is_in_name = [&](std::string_view word) {
    return !std::ranges::search(header.name, word, {}, to_lower).empty();
  };
  const auto begins_value = [&](std::string_view start) { return header.value.starts_with(start); };
  return std::ranges::any_of(kCredentialWords, is_in_name) ||
         std::ranges::any_of(kCredentialStarts, begins_value);
}

std::string credential_digest(std::string_view credential) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  if (!SHA256(reinterpret_cast<const unsigned char*>(credential.data()), credential.size(), hash.data()))
    throw std::bad_alloc{};
  return fmt::format("sha256:{:02x}", fmt::join(std::span{hash}.first(6), ""));
}

}  // namespace weft::detail
