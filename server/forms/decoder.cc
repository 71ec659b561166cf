#include "server/forms/decoder.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstddef>
#include <new>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

class ZlibDecoder final : public Decoder {
 public:
  ZlibDecoder() {
    constexpr int kGzipOrZlibWrapper = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOrZlibWrapper) != Z_OK) throw std::bad_alloc{};
  }
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  bool decode(std::string_view& input, std::span<char>& room) override {
    if (is_between_streams()) inflateReset(&stream_);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    const uInt given = stream_.avail_in = static_cast<uInt>(std::min<std::size_t>(input.size(), UINT32_MAX));
    const uInt free = stream_.avail_out = static_cast<uInt>(std::min<std::size_t>(room.size(), UINT32_MAX));
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) throw std::bad_alloc{};
    input.remove_prefix(given - stream_.avail_in);
    room = room.subspan(free - stream_.avail_out);
    set_between_streams(result == Z_STREAM_END);
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc{};
    constexpr int kLargestWindowBits = 23;  // RFC 9659. Otherwise a frame's header could ask for 128 MiB.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kLargestWindowBits);
  }

  bool decode(std::string_view& input, std::span<char>& room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc{};
    input.remove_prefix(from.pos);
    room = room.subspan(to.pos);
    set_between_streams(result == 0);
    return ZSTD_isError(result) == 0;
  }

 private:
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(std::string_view coding) {
  if (list_contains("gzip, x-gzip, deflate", coding)) return std::make_unique<ZlibDecoder>();
  if (same_name(coding, "zstd")) return std::make_unique<ZstdDecoder>();
  return nullptr;
}

}  // namespace weft::detail
