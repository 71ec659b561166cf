#include "server/http2/session_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "server/http2/codec.h"
#include "tests/http2/client.h"

namespace weft::detail::http2 {
namespace {

bool is_resident(const std::uint8_t* address) {
  unsigned char state = 0;
  const std::uint8_t* page = address - reinterpret_cast<std::uintptr_t>(address) % getpagesize();
  EXPECT_EQ(mincore(const_cast<std::uint8_t*>(page), 1, &state), 0);  // NOLINT(*-const-cast)
  return (state & 1) != 0;
}

TEST(SessionMemory, TrimmingFreesThePagesAndKeepsOpenStreams) {
  if (getpagesize() != 4096) GTEST_SKIP() << "pages are too large to give back";
  SessionMemory memory;
  nghttp2_mem functions = memory.functions();
  nghttp2_session_callbacks* callbacks = nullptr;
  ASSERT_EQ(nghttp2_session_callbacks_new(&callbacks), 0);
  nghttp2_session* session = nullptr;
  ASSERT_EQ(nghttp2_session_client_new3(&session, callbacks, nullptr, nullptr, &functions), 0);
  memory.stop_placing();

  std::array<std::uint8_t, 1> letter{'a'};
  const nghttp2_nv field{letter.data(), letter.data(), 1, 1, NGHTTP2_NV_FLAG_NONE};
  for (int round = 0; round < 3; ++round) {
    const std::int32_t id = nghttp2_submit_request(session, nullptr, &field, 1, nullptr, &memory);
    const std::uint8_t* last = nullptr;
    for (const std::uint8_t* frame = nullptr; nghttp2_session_mem_send(session, &frame) > 0;) last = frame;
    ASSERT_TRUE(is_resident(last));
    memory.trim();
    EXPECT_FALSE(is_resident(last));
    EXPECT_FALSE(is_resident(reinterpret_cast<const std::uint8_t*>(session)));
    memory.restore();
    EXPECT_EQ(nghttp2_session_get_stream_user_data(session, id), &memory);
  }
  nghttp2_session_del(session);
  nghttp2_session_callbacks_del(callbacks);
}

struct RefusingEvents : Codec::Events {
  virtual ~RefusingEvents() = default;

  Stream* on_open(std::int32_t id, bool /*has_body*/) override {
    opened.push_back(id);
    return nullptr;
  }
  void on_head(Stream& /*stream*/, bool /*has_body*/) override {}
  void on_data(Stream& /*stream*/, std::string_view /*data*/) override {}
  void on_data_frame_end(std::size_t /*frame_size*/, std::size_t /*body_size*/) override {}
  void on_request_end(Stream& /*stream*/) override {}
  void on_head_sent(Stream& /*stream*/) override {}
  void on_data_sent(Stream& /*stream*/, std::size_t /*size*/) override {}
  void on_response_end(Stream& /*stream*/) override {}
  void on_close(Stream& /*stream*/) override {}
  void on_refusal(RefusalCause /*cause*/) override {}

  std::vector<std::int32_t> opened;
};

// A byte at a time, so that a trim falls inside every frame and every header.
TEST(SessionMemory, ACodecThatIsTrimmedAfterEachByteAnswersAsAnyOther) {
  constexpr std::uint8_t kWhole = NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM;
  // The first request adds its authority to the HPACK table, and the second refers to that entry.
  const std::string input = NGHTTP2_CLIENT_MAGIC + http::Http2Client::frame(NGHTTP2_SETTINGS, 0, 0) +
                            http::Http2Client::frame(NGHTTP2_HEADERS, kWhole, 1, "\x82\x86\x84\x41\x01x") +
                            http::Http2Client::frame(NGHTTP2_HEADERS, kWhole, 3, "\x82\x86\x84\xbe") +
                            http::Http2Client::frame(NGHTTP2_PING, 0, 0, "12345678");
  const auto answer = [&](bool trims) {
    RefusingEvents events;
    Codec codec{{}, events};
    Buffer output;
    for (const char& byte : input) {
      EXPECT_EQ(codec.receive({&byte, 1}), Codec::Input::kTaken);
      EXPECT_FALSE(codec.produce(output, SIZE_MAX));
      if (trims) codec.trim();
    }
    EXPECT_EQ(events.opened, (std::vector{1, 3}));
    return std::string{output.view()};
  };
  EXPECT_TRUE(answer(false).ends_with("12345678"));
  EXPECT_EQ(answer(true), answer(false));
}

}  // namespace
}  // namespace weft::detail::http2
