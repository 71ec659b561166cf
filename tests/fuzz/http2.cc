// The input is a client's frames, each as a byte of type, flags, stream and length, and then its payload. If
// the server puts up with them all, it must still answer a good request.

#include "tests/fuzz/http2_model.h"
#include "tests/fuzz/live_server.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {
namespace {

using namespace std::string_literals;

constexpr std::uint32_t kStreams = 32;
constexpr std::uint32_t kProbeStream = kStreams + 1;

std::vector<Frame> frames_of_input(std::string_view input) {
  std::vector<Frame> frames{{NGHTTP2_SETTINGS}};
  while (input.size() >= 4) {
    const auto byte = [&](std::size_t i) { return number_in(input.substr(i, 1)); };
    frames.push_back({byte(0) % 17, byte(1), byte(2) % kStreams, std::string{input.substr(4, byte(3))}});
    input.remove_prefix(4 + frames.back().payload.size());
  }
  return frames;
}

// The proxy writes these into HTTP/1.1, where a stray byte would begin another header or request.
void check_fit_to_forward(const SeenRequest& seen) {
  require(seen.target.find_first_of(" \r\n\0"s) == std::string::npos, "a target is one word", seen.target);
  for (const auto& [name, value] : seen.fields) {
    require(!name.empty() && name.find_first_of(": \t\r\n\0"s) == std::string::npos, "a name is a token",
            name);
    require(value.find_first_of("\r\n\0"s) == std::string::npos, "a value is one line", value);
    require(name != "transfer-encoding" && name != "connection", "no header is about the connection", name);
    if (name == "content-length" && seen.body)
      require(std::stoull(value) == seen.body->size(), "a request's body has its stated length", value);
  }
}

void check_stream(const Referee::Stream& stream, const std::vector<SeenRequest>& requests) {
  const auto number = find_field(stream.response, "x-number");
  if (!number || !stream.is_answered) return;
  const SeenRequest& seen = requests.at(std::stoul(*number));
  // A body whose length is zero is known without waiting, so the answer may precede DATA that belies it.
  const bool is_stated_empty = seen.body == "" && find_field(seen.fields, "content-length");
  if (seen.body && !is_stated_empty)
    require(stream.has_request_ended && seen.body == stream.request_body,
            "a handler reads its own stream's body", *seen.body);
  if (seen.method == "HEAD") return require(stream.response_body.empty(), "HEAD gets no body");
  require(!seen.body || seen.body == stream.response_body, "a response goes to its own stream",
          stream.response_body);
  const std::string size = std::to_string(stream.response_body.size());
  require(find_field(stream.response, "content-length").value_or(size) == size,
          "a response has its stated length");
}

void check_http2(std::string_view input) {
  Conversation conversation;
  Referee referee;
  std::string unsent = NGHTTP2_CLIENT_MAGIC;
  const auto send_and_await = [&](const std::vector<Frame>& frames, const auto& is_done) {
    for (const Frame& frame : frames) {
      referee.note_sent(frame);
      unsent += frame.on_wire();
    }
    for (const std::string_view piece : cut_up(unsent)) conversation.send(piece);
    unsent.clear();
    do {
      referee.judge(conversation.received());
    } while (!is_done() && !referee.is_ending && conversation.receive());
  };

  const std::string ping = bytes_of(random_from(input)(), 8);
  std::vector<Frame> frames = frames_of_input(input);
  frames.push_back({NGHTTP2_PING, 0, 0, ping});
  send_and_await(frames, [&] { return referee.last_pong == ping; });

  // Half of the time the client leaves instead, with its streams as they are.
  if (input.size() % 2 == 0 && !referee.is_ending) {
    const Referee::Stream& probe = referee.streams[kProbeStream];
    send_and_await({{NGHTTP2_WINDOW_UPDATE, 0, 0, bytes_of(1 << 20, 4)},
                    {NGHTTP2_HEADERS, kWholeHead, kProbeStream, request_block("PUT", "/echo")},
                    {NGHTTP2_WINDOW_UPDATE, 0, kProbeStream, bytes_of(ping.size(), 4)},
                    {NGHTTP2_DATA, kEnd, kProbeStream, ping}},
                   [&] { return probe.is_answered || probe.is_reset; });
    // A stream's window can overflow only if the client began it near the limit.
    require(
        referee.is_ending || probe.response_body == ping || (probe.is_reset && referee.has_vast_windows()),
        "a connection serves on, or says GOAWAY", conversation.received());
  }

  conversation.finish();
  referee.judge(conversation.received());
  const std::vector<SeenRequest> requests = LiveServer::instance().settle();
  for (const SeenRequest& seen : requests) check_fit_to_forward(seen);
  for (const auto& [id, stream] : referee.streams) check_stream(stream, requests);
}

std::string script(const std::vector<Frame>& frames) {
  std::string input;
  for (const Frame& frame : frames) input += frame.as_input();
  return input;
}

}  // namespace

Subject http2_subject() {
  const auto get = [](std::uint32_t stream, const std::string& path) {
    return Frame{NGHTTP2_HEADERS, kWholeHead | kEnd, stream, request_block("GET", path)};
  };
  const Frame upload{NGHTTP2_HEADERS, kWholeHead, 1, request_block("POST", "/echo")};
  const Frame reset{NGHTTP2_RST_STREAM, 0, 1, bytes_of(NGHTTP2_CANCEL, 4)};
  const Frame narrow{NGHTTP2_SETTINGS, 0, 0,
                     bytes_of(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 2) + bytes_of(3, 4)};
  const Frame widen{NGHTTP2_WINDOW_UPDATE, 0, 1, bytes_of(100, 4)};
  // It puts a header in HPACK's table, and then names it again and again.
  const std::string bomb = '\x40' + literal("x", std::string(100, 'x')).substr(1) + std::string(12, '\xbe');

  return {
      .name = "http2",
      .check = check_http2,
      .seeds = {script({get(1, "/ignore?a"), get(3, "/empty"), get(5, "/fail"), get(7, "/none")}),
                script({get(1, "/stream"), get(3, "/stream"), get(5, "/stream"), get(7, "/stream"), reset}),
                script({narrow,
                        get(1, "/stream"),
                        widen,
                        {NGHTTP2_HEADERS, kWholeHead | kEnd, 3, request_block("HEAD", "/stream")}}),
                script({upload,
                        {NGHTTP2_HEADERS, 0, 3, request_block("PUT", "/small")},
                        {NGHTTP2_CONTINUATION, kWholeHead, 3,
                         literal("content-length", "2") + literal("expect", "100-continue")},
                        {NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\2one\0\0"s},
                        {NGHTTP2_DATA, kEnd, 3, "hi"},
                        {NGHTTP2_HEADERS, kWholeHead | kEnd, 1, literal("sum", "1")}}),
                script({upload, {NGHTTP2_DATA, 0, 1, "cut short"}, {NGHTTP2_GOAWAY, 0, 0, bytes_of(0, 8)}}),
                script({{NGHTTP2_HEADERS, kWholeHead | kEnd, 1, request_block("GET", "/echo") + bomb},
                        {NGHTTP2_HEADERS, kWholeHead | kEnd, 3,
                         "\x82\x86\x84" + literal("host", "a") + literal("cookie", "a=1")}})},
      .words = {reset.as_input(), narrow.as_input(), widen.as_input(), upload.as_input(),
                get(9, "/echo").as_input(), Frame{NGHTTP2_DATA, kEnd, 1, "end"}.as_input(),
                Frame{NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK}.as_input(),
                Frame{NGHTTP2_PRIORITY, 0, 1, bytes_of(3, 5)}.as_input(), literal("cookie", "b=2"),
                literal("te", "trailers"), literal("host", "b"), literal("priority", "u=1"), "\r\n", "%00",
                "\xbe"},
      .findings = {},
      .rounds = 500};
}

}  // namespace weft::fuzz
