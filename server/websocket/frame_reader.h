#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/message/utf8.h"
#include "server/websocket/frame.h"

struct wslay_frame_context;
struct wslay_frame_iocb;

namespace weft::detail {

/// Assembles messages from a client's frames. wslay parses each frame, and this class checks their sequence.
///
/// wslay's context holds 4 KiB, so it is kept only while input is at hand or a frame is in progress.
class FrameReader {
 public:
  class Source {
   public:
    /// Never waits. Zero if there is nothing for now.
    virtual std::size_t read_some(std::span<char> buffer) noexcept = 0;
    /// Whether there is memory for the message to take this much in all.
    virtual bool has_room(std::size_t size) = 0;

   protected:
    ~Source() = default;
  };

  struct Step {
    enum class Kind { kStarved, kProgress, kText, kBinary, kPing, kClose, kViolation };

    Kind kind = Kind::kProgress;
    /// The message, the ping's payload, or the reason for a close or a violation.
    std::string data;
    /// The code of a close, or the one that a violation calls for.
    int code = 0;
  };

  FrameReader(Source& source, std::size_t max_message_size) noexcept
      : source_(source), max_message_size_(max_message_size) {}

  /// Takes up to one frame, or 4 KiB of one. It must not be called after a close or a violation.
  Step next();
  /// Whether it has bytes of a frame that it has not finished.
  bool holds_input() const noexcept { return unfinished_ > 0; }
  /// Whether it holds nothing, so that a new FrameReader could take its place.
  bool is_between_messages() const noexcept {
    return !holds_input() && message_opcode_ == Opcode::kContinuation;
  }

 private:
  struct FreeContext {
    void operator()(wslay_frame_context* context) const noexcept;
  };

  void make_context();
  Step take(const wslay_frame_iocb& part);
  Step begin_frame(const wslay_frame_iocb& part);
  Step end_control_frame(Opcode opcode);
  Step end_message();

  Source& source_;
  const std::size_t max_message_size_;
  std::unique_ptr<wslay_frame_context, FreeContext> context_;
  std::uint64_t unfinished_ = 0;  // Bytes that wslay was given, less those of whole frames.
  std::uint64_t frame_left_ = 0;
  std::string message_;
  std::string control_;
  Opcode message_opcode_ = Opcode::kContinuation;  // That is, none.
  Utf8Checker text_;
  bool is_in_frame_ = false;
  bool is_starved_ = false;
};

}  // namespace weft::detail
