#include "server/websocket/frame_reader.h"

#include <wslay/wslay.h>

#include <new>
#include <utility>

namespace weft::detail {
namespace {

FrameReader::Step violation(int code, const char* reason) {
  return {FrameReader::Step::Kind::kViolation, reason, code};
}

bool is_control(Opcode opcode) noexcept { return opcode >= Opcode::kClose; }

// wslay refuses a length that is not in its shortest form.
std::uint64_t masked_frame_size(std::uint64_t payload) noexcept {
  return (payload < 126 ? 6 : payload <= UINT16_MAX ? 8 : 14) + payload;
}

}  // namespace

void FrameReader::FreeContext::operator()(wslay_frame_context* context) const noexcept {
  wslay_frame_context_free(context);
}

void FrameReader::make_context() {
  wslay_frame_callbacks callbacks{};
  callbacks.recv_callback = [](std::uint8_t* buffer, std::size_t room, int, void* owner) -> ssize_t {
    auto& self = *static_cast<FrameReader*>(owner);
    const std::size_t size = self.source_.read_some({reinterpret_cast<char*>(buffer), room});
    self.unfinished_ += size;
    self.is_starved_ = size == 0;
    return static_cast<ssize_t>(size);
  };
  wslay_frame_context* context = nullptr;
  if (wslay_frame_context_init(&context, &callbacks, this) != 0) throw std::bad_alloc{};
  context_.reset(context);
}

FrameReader::Step FrameReader::next() {
  if (!context_) make_context();
  wslay_frame_iocb part{};
  is_starved_ = false;
  const ssize_t result = wslay_frame_recv(context_.get(), &part);
  if (result >= 0) return take(part);
  if (result != WSLAY_ERR_WANT_READ) return violation(kProtocolError, "A frame is malformed.");
  if (!is_starved_) return {};
  if (unfinished_ == 0) context_.reset();
  return {Step::Kind::kStarved};
}

FrameReader::Step FrameReader::take(const wslay_frame_iocb& part) {
  if (!std::exchange(is_in_frame_, true)) {
    if (Step step = begin_frame(part); step.kind == Step::Kind::kViolation) return step;
  }
  const auto opcode = static_cast<Opcode>(part.opcode);
  const std::string_view bytes{reinterpret_cast<const char*>(part.data), part.data_length};
  if (!is_control(opcode) && message_opcode_ == Opcode::kText && !text_.add(bytes))
    return violation(kInvalidText, "A text message is not UTF-8.");
  if (const std::size_t size = message_.size() + bytes.size();
      size > message_.capacity() && !source_.has_room(2 * size))
    return violation(kTryAgainLater, "The server has no memory for this message.");
  // It grows as bytes come, since a length is only a claim.
  (is_control(opcode) ? control_ : message_) += bytes;

  frame_left_ -= bytes.size();
  if (frame_left_ > 0) return {};
  is_in_frame_ = false;
  unfinished_ -= masked_frame_size(part.payload_length);
  if (is_control(opcode)) return end_control_frame(opcode);
  return part.fin != 0 ? end_message() : Step{};
}

FrameReader::Step FrameReader::begin_frame(const wslay_frame_iocb& part) {
  if (part.mask == 0) return violation(kProtocolError, "A client must mask its frames.");
  if (part.rsv != 0) return violation(kProtocolError, "No extension was agreed on.");
  frame_left_ = part.payload_length;

  const bool is_in_message = message_opcode_ != Opcode::kContinuation;
  switch (const auto opcode = static_cast<Opcode>(part.opcode)) {
    case Opcode::kClose:
    case Opcode::kPing:
    case Opcode::kPong:
      return {};
    case Opcode::kText:
    case Opcode::kBinary:
      if (is_in_message) return violation(kProtocolError, "A message began inside another.");
      message_opcode_ = opcode;
      break;
    case Opcode::kContinuation:
      if (!is_in_message) return violation(kProtocolError, "There is no message to continue.");
      break;
    default:
      return violation(kProtocolError, "A frame has an unknown opcode.");
  }
  if (part.payload_length > max_message_size_ - message_.size())
    return violation(kMessageTooBig, "The message is larger than the server allows.");
  return {};
}

FrameReader::Step FrameReader::end_control_frame(Opcode opcode) {
  std::string payload = std::exchange(control_, {});
  if (opcode == Opcode::kPong) return {};
  if (opcode == Opcode::kPing) return {Step::Kind::kPing, std::move(payload)};
  if (payload.empty()) return {Step::Kind::kClose, {}, kNoCodeGiven};

  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(payload[index]); };
  const int code = payload.size() < 2 ? 0 : byte(0) << 8 | byte(1);
  if (!is_close_code(code)) return violation(kProtocolError, "The close code is not valid.");
  payload.erase(0, 2);
  if (!is_utf8(payload)) return violation(kInvalidText, "The close reason is not UTF-8.");
  return {Step::Kind::kClose, std::move(payload), code};
}

FrameReader::Step FrameReader::end_message() {
  if (!text_.is_between_characters()) return violation(kInvalidText, "A text message is not UTF-8.");
  const bool is_text = std::exchange(message_opcode_, Opcode::kContinuation) == Opcode::kText;
  return {is_text ? Step::Kind::kText : Step::Kind::kBinary, std::exchange(message_, {})};
}

}  // namespace weft::detail
