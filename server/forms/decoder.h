#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace weft::detail {

/// The codings that make_decoder() has, as the value of an Accept-Encoding.
inline constexpr std::string_view kDecoderCodings = "gzip, deflate, zstd";

/// Undoes one content coding. Compressed streams may follow one another, as in a file that `cat` has joined.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Moves both arguments past what it has used. False if the input is corrupt. Throws std::bad_alloc.
  [[nodiscard]] virtual bool decode(std::string_view& input, std::span<char>& room) = 0;

  /// Whether the input may end here, with every checksum verified and all output given.
  bool is_between_streams() const noexcept { return is_between_streams_; }

 protected:
  void set_between_streams(bool is_between) noexcept { is_between_streams_ = is_between; }

 private:
  bool is_between_streams_ = true;
};

/// Null for an unknown coding.
std::unique_ptr<Decoder> make_decoder(std::string_view coding);

}  // namespace weft::detail
