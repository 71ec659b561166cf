// A client's view of HTTP/2: its frames, and what the server may send.
#pragma once

#include <nghttp2/nghttp2.h>

#include <map>
#include <memory>
#include <string>

#include "tests/fuzz/message_model.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {

inline constexpr std::uint64_t kFirstWindow = 65535;
inline constexpr std::uint8_t kEnd = NGHTTP2_FLAG_END_STREAM;
inline constexpr std::uint8_t kWholeHead = NGHTTP2_FLAG_END_HEADERS;

inline std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

inline std::string bytes_of(std::size_t number, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

struct Frame {
  std::uint32_t type = 0;
  std::uint32_t flags = 0;
  std::uint32_t stream = 0;
  std::string payload;

  std::string on_wire() const {
    return bytes_of(payload.size(), 3) + bytes_of(type, 1) + bytes_of(flags, 1) + bytes_of(stream, 4) +
           payload;
  }
  std::string as_input() const {
    return bytes_of(type, 1) + bytes_of(flags, 1) + bytes_of(stream, 1) + bytes_of(payload.size(), 1) +
           payload;
  }
  bool ends_stream() const { return type <= NGHTTP2_HEADERS && (flags & kEnd) != 0; }
};

/// In HPACK, with no use of its tables.
inline std::string literal(const std::string& name, const std::string& value) {
  return '\0' + bytes_of(name.size(), 1) + name + bytes_of(value.size(), 1) + value;
}

inline std::string request_block(const std::string& method, const std::string& path) {
  return literal(":method", method) + literal(":scheme", "http") + literal(":path", path) +
         literal(":authority", "a");
}

/// Follows both directions of a connection, and holds the server to RFC 9113.
class Referee {
 public:
  struct Stream {
    bool is_opened = false;
    bool has_request_ended = false;
    std::string request_body;
    std::uint64_t window_added = 0;

    Fields response;  // The final head.
    std::string response_body;
    Fields trailers;
    bool is_answered = false;
    bool is_reset = false;
  };

  Referee() {
    nghttp2_hd_inflater* made = nullptr;
    if (nghttp2_hd_inflate_new(&made) != 0) throw std::bad_alloc{};
    inflater_.reset(made);
  }

  void note_sent(const Frame& frame) {
    Stream& stream = streams[frame.stream];
    std::string_view payload = frame.payload;
    if (frame.type == NGHTTP2_DATA && !stream.has_request_ended) {
      if ((frame.flags & NGHTTP2_FLAG_PADDED) != 0 && !payload.empty())
        payload = payload.substr(1, payload.size() - 1 - number_in(payload.substr(0, 1)));
      stream.request_body += payload;
    } else if (frame.type == NGHTTP2_WINDOW_UPDATE) {
      stream.window_added += number_in(payload) & INT32_MAX;
    } else if (frame.type == NGHTTP2_SETTINGS) {
      for (; payload.size() >= 6; payload.remove_prefix(6)) note_setting(payload);
    }
    stream.is_opened |= frame.type == NGHTTP2_HEADERS;
    stream.has_request_ended |= frame.ends_stream();
    is_ending |= frame.type == NGHTTP2_GOAWAY;
  }

  /// Takes all that has come so far, and judges the whole frames that are new.
  void judge(std::string_view received) {
    for (std::string_view rest; (rest = received.substr(judged)).size() >= 9;) {
      const std::size_t size = number_in(rest.substr(0, 3));
      if (rest.size() < 9 + size) return;
      const Frame frame{number_in(rest.substr(3, 1)), number_in(rest.substr(4, 1)),
                        number_in(rest.substr(5, 4)), std::string{rest.substr(9, size)}};
      require(judged > 0 || frame.type == NGHTTP2_SETTINGS, "the server begins with SETTINGS");
      require(size <= largest_frame_, "no frame is larger than the client allows");
      frame.stream == 0 ? judge_for_connection(frame) : judge_for_stream(frame);
      judged += 9 + size;
    }
  }

  bool has_vast_windows() const { return widest_window_ > INT32_MAX / 2; }

  std::map<std::uint32_t, Stream> streams;  // Zero is the connection.
  std::size_t judged = 0;
  std::string last_pong;
  bool is_ending = false;

 private:
  void note_setting(std::string_view setting) {
    const std::uint32_t id = number_in(setting.substr(0, 2));
    const std::uint64_t value = number_in(setting.substr(2, 4));
    if (id == NGHTTP2_SETTINGS_MAX_FRAME_SIZE) largest_frame_ = std::max(largest_frame_, value);
    // Only what is set before any stream opens is sure to bind them all.
    const bool is_early =
        std::ranges::none_of(streams, [](const auto& each) { return each.second.is_opened; });
    if (id == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE)
      widest_window_ = is_early ? value : std::max(widest_window_, value);
  }

  void judge_for_connection(const Frame& frame) {
    if (frame.type == NGHTTP2_PING) last_pong = frame.payload;
    if (frame.type != NGHTTP2_GOAWAY) return;
    is_ending = true;
    require(number_in(frame.payload.substr(4, 4)) != NGHTTP2_INTERNAL_ERROR, "no input is an internal error");
  }

  void judge_for_stream(const Frame& frame) {
    Stream& stream = streams[frame.stream];
    stream.is_reset |= frame.type == NGHTTP2_RST_STREAM;
    if (frame.type > NGHTTP2_HEADERS) return;
    require(stream.is_opened && !stream.is_answered && !stream.is_reset, "only an open stream is answered");
    if (frame.type == NGHTTP2_HEADERS && !stream.response.empty()) {
      stream.trailers = inflate(frame.payload);
      require(frame.ends_stream() && !find_field(stream.trailers, ":status"), "a stream gets one final head");
    } else if (frame.type == NGHTTP2_HEADERS) {
      const Fields fields = inflate(frame.payload);
      require(!fields.empty() && fields[0].first == ":status", "a head begins with its status");
      require(fields[0].second != "500", "no input makes a handler fail");
      if (fields[0].second != "100") stream.response = fields;
    } else {
      require(!stream.response.empty(), "a body follows its head");
      stream.response_body += frame.payload;
      data_received_ += frame.payload.size();
      require(data_received_ <= kFirstWindow + streams[0].window_added &&
                  stream.response_body.size() <= widest_window_ + stream.window_added,
              "the server keeps within its windows");
    }
    stream.is_answered = frame.ends_stream();
  }

  Fields inflate(std::string_view block) {
    Fields fields;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv field{};
      const ssize_t used =
          nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags,
                                 reinterpret_cast<const std::uint8_t*>(block.data()), block.size(), 1);
      require(used >= 0, "a head can be decoded", block);
      block.remove_prefix(used);
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
        fields.emplace_back(std::string{field.name, field.name + field.namelen},
                            std::string{field.value, field.value + field.valuelen});
      }
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
    return fields;
  }

  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_{nullptr,
                                                                                 nghttp2_hd_inflate_del};
  std::uint64_t largest_frame_ = 16384;
  std::uint64_t widest_window_ = kFirstWindow;
  std::uint64_t data_received_ = 0;
};

}  // namespace weft::fuzz
