#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "server/message/response_filter.h"

namespace weft::detail {

/// The codings that make_encoder() has, the best first.
inline constexpr std::array<std::string_view, 2> kEncoderCodings{"zstd", "gzip"};

/// How far back an encoder looks for repetition, as a power of two. That sets how much memory it holds.
inline constexpr int kMinWindowBits = 11;
inline constexpr int kMaxWindowBits = 17;

/// A sink that compresses into `output`. After each flush, the client can decode all that has been written.
/// It and its calls throw only std::bad_alloc.
std::unique_ptr<BodySink> make_encoder(std::string_view coding, int window_bits, BodySink& output);

}  // namespace weft::detail
