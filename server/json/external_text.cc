#include "server/json/external_text.h"

#include <openssl/evp.h>

#include <cmath>

namespace weft::detail {
namespace {

bool parse_base64(const Type& type, std::string_view text, void* value) {
  std::string bytes(text.size() / 4 * 3, '\0');
  const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  if (text.size() % 4 != 0 || padding > 2 || text.substr(0, text.size() - padding).find('=') != text.npos)
    return false;
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  return size == std::ssize(bytes) && parse_scalar(type, {bytes.data(), bytes.size() - padding}, value);
}

// Without one, a client's local time would be taken for UTC.
bool has_utc_offset(std::string_view time) noexcept {
  constexpr std::size_t kUpToSeconds = std::string_view{"2024-05-17T09:30:00"}.size();
  return time.find_first_of("Zz+-", kUpToSeconds) != time.npos;
}

}  // namespace

bool parse_external(const Type& type, std::string_view text, void* value) {
  if (type.kind == Type::Kind::kBytes) return parse_base64(type, text, value);
  if (type.kind == Type::Kind::kTime && !has_utc_offset(text)) return false;
  return parse_scalar(type, text, value) && (type.kind != Type::Kind::kFloat || is_finite(type, value));
}

std::string describe_external(const Type& type) {
  return type.kind == Type::Kind::kBytes ? "a string in base64" : describe_values_of(type);
}

void append_base64(std::string_view bytes, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
}

bool is_finite(const Type& floating, const void* value) noexcept {
  return floating.size == sizeof(float) ? std::isfinite(*static_cast<const float*>(value))
                                        : std::isfinite(*static_cast<const double*>(value));
}

}  // namespace weft::detail
