#include "server/websocket/frame_reader.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/push/frames.h"

namespace weft::http {
namespace {

using detail::FrameReader;
using Transcript = std::vector<std::string>;

struct SplitInput final : FrameReader::Source {
  std::size_t read_some(std::span<char> buffer) noexcept override {
    const std::size_t size = part.copy(buffer.data(), buffer.size());
    part.remove_prefix(size);
    return size;
  }
  bool has_room(std::size_t /*size*/) override { return has_memory; }

  std::string_view part;
  bool has_memory = true;
};

/// What the reader makes of the bytes, if they come in parts of random sizes up to `most`.
Transcript read_frames(std::string_view bytes, std::size_t most = SIZE_MAX, bool has_memory = true) {
  using Kind = FrameReader::Step::Kind;
  std::mt19937_64 random{most};
  SplitInput input;
  input.has_memory = has_memory;
  FrameReader reader{input, 70'000};
  for (Transcript seen;;) {
    const FrameReader::Step step = reader.next();
    if (step.kind == Kind::kText) seen.push_back("text " + step.data);
    if (step.kind == Kind::kBinary) seen.push_back("binary " + step.data);
    if (step.kind == Kind::kPing) seen.push_back("ping " + step.data);
    if (step.kind == Kind::kClose) seen.push_back("close " + std::to_string(step.code) + " " + step.data);
    if (step.kind == Kind::kViolation) seen.push_back("violation " + std::to_string(step.code));
    if (step.code != 0 || (step.kind == Kind::kStarved && bytes.empty())) return seen;
    if (step.kind != Kind::kStarved) continue;
    input.part = bytes.substr(0, 1 + random() % most);
    bytes.remove_prefix(input.part.size());
  }
}

TEST(FrameReader, AnySplitGivesTheSameMessages) {
  const std::string medium(126, 'm');
  const std::string large(65536, '\xff');
  const std::string bytes = masked(kTextFrame, "") + masked(1, "caf\xc3") + masked(kPingFrame, "\xff") +
                            masked(0, "") + masked(kPongFrame, "x") + masked(kFin, "\xa9") +
                            masked(kTextFrame, medium) + masked(kBinaryFrame, large) +
                            masked(kCloseFrame, big_endian(4000, 2) + "bye");
  const Transcript expected{"text ",          "ping \xff",       "text caf\xc3\xa9",
                            "text " + medium, "binary " + large, "close 4000 bye"};
  for (const std::size_t most : {1, 2, 3, 5, 7, 13, 100, 5000, 1'000'000})
    EXPECT_TRUE(read_frames(bytes, most) == expected) << "in parts of up to " << most;
}

TEST(FrameReader, NamesEachViolation) {
  const std::vector<std::pair<std::string, int>> cases{
      {"\x81\x01x", 1002},                                        // Not masked.
      {masked(kTextFrame | 0x40, "x"), 1002},                     // A reserved bit.
      {masked(kFin | 3, ""), 1002},                               // Reserved opcodes.
      {masked(kFin | 11, ""), 1002},                              //
      {masked(kFin, "x"), 1002},                                  // Nothing to continue.
      {masked(1, "a") + masked(kTextFrame, "b"), 1002},           // One inside another.
      {masked(9, ""), 1002},                                      // A ping in fragments.
      {masked(kPingFrame, std::string(126, 'x')), 1002},          //
      {"\x81\xfe" + big_endian(5, 2), 1002},                      // A length in a longer form than needed.
      {masked(kCloseFrame, "x"), 1002},                           //
      {masked(kCloseFrame, big_endian(1005, 2)), 1002},           //
      {masked(kCloseFrame, big_endian(5000, 2)), 1002},           //
      {masked(kCloseFrame, big_endian(1000, 2) + "\xff"), 1007},  //
      {masked(kTextFrame, "\xc3"), 1007},                         // Cut short.
      {masked(1, "\xc0\xaf"), 1007},                              // Overlong, and seen before the end.
      {masked(kTextFrame, "\xe0\x9f\xbf"), 1007},                 //
      {masked(kTextFrame, "\xf0\x8f\xbf\xbf"), 1007},             //
      {masked(kTextFrame, "\xed\xa0\x80"), 1007},                 // A surrogate.
      {masked(kTextFrame, "\xf4\x90\x80\x80"), 1007},             // Past U+10FFFF.
      {"\x82\xff" + big_endian(1ULL << 62, 8) + "maskx", 1009},   // By its claim alone.
      {masked(2, std::string(70'000, 'x')) + masked(kFin, "x"), 1009},
  };
  for (const auto& [bytes, code] : cases) {
    for (const std::size_t most : {3, 1'000'000}) {
      EXPECT_EQ(read_frames(bytes, most), Transcript{"violation " + std::to_string(code)})
          << testing::PrintToString(bytes.substr(0, 20));
    }
  }
}

TEST(FrameReader, TakesWhatIsJustWithinTheRules) {
  const std::string edges =
      "\x7f\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80\xf0\x90\x80\x80\xf4\x8f\xbf\xbf";
  EXPECT_EQ(read_frames(masked(kTextFrame, edges)), Transcript{"text " + edges});
  EXPECT_EQ(read_frames(masked(kBinaryFrame, std::string(70'000, 'x'))).at(0).size(), 70'007U);
  EXPECT_EQ(read_frames(masked(kCloseFrame, "")), Transcript{"close 1005 "});
}

TEST(FrameReader, OnlyALargeMessageNeedsMemoryToSpare) {
  EXPECT_EQ(read_frames(masked(kTextFrame, "a") + masked(kTextFrame, std::string(70'000, 'x')), 5000, false),
            (Transcript{"text a", "violation 1013"}));
}

}  // namespace
}  // namespace weft::http
