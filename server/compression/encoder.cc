#include "server/compression/encoder.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

namespace weft::detail {
namespace {

// On the fiber's stack, whose pages stay in memory while a stream waits.
using EncoderOutput = std::array<char, 4096>;

class GzipEncoder final : public BodySink {
 public:
  GzipEncoder(int window_bits, BodySink& output) : output_(output) {
    constexpr int kLevel =
        4;  // The lowest that matches lazily. Higher levels cost much more CPU for a few percent.
    constexpr int kGzipWrapper = 16;
    const int bits = std::min(window_bits, MAX_WBITS);
    const int memory_level = bits - 7;  // A hash table as large as the window, as in zlib's defaults.
    if (deflateInit2(&stream_, kLevel, Z_DEFLATED, bits + kGzipWrapper, memory_level, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc{};
  }
  GzipEncoder(const GzipEncoder&) = delete;
  GzipEncoder& operator=(const GzipEncoder&) = delete;
  ~GzipEncoder() override { deflateEnd(&stream_); }

  void write(std::string_view part) override {
    while (!part.empty()) {
      const std::string_view piece = part.substr(0, UINT32_MAX);
      deflate_all(piece, Z_NO_FLUSH);
      part.remove_prefix(piece.size());
    }
  }
  void flush(bool is_last) override {
    deflate_all({}, is_last ? Z_FINISH : Z_SYNC_FLUSH);
    output_.flush(is_last);
  }

 private:
  void deflate_all(std::string_view input, int mode) {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    EncoderOutput room;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(room.data());
      stream_.avail_out = room.size();
      deflate(&stream_, mode);  // Its only error here means that there was nothing to do.
      output_.write({room.data(), room.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }

  BodySink& output_;
  z_stream stream_{};
};

class ZstdEncoder final : public BodySink {
 public:
  ZstdEncoder(int window_bits, BodySink& output) : output_(output) {
    if (!context_) throw std::bad_alloc{};
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_bits);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, window_bits - 2);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_chainLog, window_bits - 2);
  }

  void write(std::string_view part) override { compress_all(part, ZSTD_e_continue); }
  void flush(bool is_last) override {
    compress_all({}, is_last ? ZSTD_e_end : ZSTD_e_flush);
    output_.flush(is_last);
  }

 private:
  void compress_all(std::string_view part, ZSTD_EndDirective mode) {
    ZSTD_inBuffer input{part.data(), part.size(), 0};
    EncoderOutput room;
    std::size_t unflushed = 0;
    do {
      ZSTD_outBuffer output{room.data(), room.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &output, &input, mode);
      if (ZSTD_isError(unflushed) != 0)
        throw std::bad_alloc{};  // The parameters are valid, so that is the cause.
      output_.write({room.data(), output.pos});
    } while (input.pos < input.size || (mode != ZSTD_e_continue && unflushed > 0));
  }

  BodySink& output_;
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

}  // namespace

std::unique_ptr<BodySink> make_encoder(std::string_view coding, int window_bits, BodySink& output) {
  if (coding == "gzip") return std::make_unique<GzipEncoder>(window_bits, output);
  return std::make_unique<ZstdEncoder>(window_bits, output);
}

}  // namespace weft::detail
