// The input's first byte chooses a gRPC method and a grpc-encoding. The rest is the call's body.

#include <google/protobuf/wrappers.pb.h>

#include <weft/grpc.h>

#include "tests/fuzz/http2_model.h"
#include "tests/fuzz/live_server.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {
namespace {

using namespace std::string_literals;
using grpc::Code;

constexpr std::array kGrpcPaths{"/fuzz.Echo/Say", "/fuzz.Echo/Chat", "/grpc.health.v1.Health/Check",
                                "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"};
constexpr std::array kGrpcCodings{"identity", "gzip", "deflate", "snappy"};

std::string grpc_message(std::string_view bytes, char flag = 0) {
  return flag + bytes_of(bytes.size(), 4) + std::string{bytes};
}

struct Echoes {
  std::string body;
  /// Nothing if a compressed message comes first. Then `body` is only how the answer begins.
  std::optional<Code> status;
};

Echoes model_chat(std::string_view request) {
  std::string body;
  while (!request.empty()) {
    if (request.size() < 5 || number_in(request.substr(0, 1)) > 1) return {body, Code::kInternal};
    const std::size_t size = number_in(request.substr(1, 4));
    if (size > LiveServer::kMaxGrpcMessage) return {body, Code::kResourceExhausted};
    if (request.size() < 5 + size) return {body, Code::kInternal};
    if (request[0] == 1) return {body, std::nullopt};
    google::protobuf::BytesValue message;
    if (!message.ParseFromString(std::string{request.substr(5, size)})) return {body, Code::kInternal};
    body += grpc_message(message.SerializeAsString());
    request.remove_prefix(5 + size);
  }
  return {body, Code::kOk};
}

Referee::Stream call(const std::string& path, const std::string& coding, std::string_view body) {
  const std::string head = request_block("POST", path) + literal("content-type", "application/grpc") +
                           literal("grpc-encoding", coding);
  const std::string wide = bytes_of(1 << 30, 4);
  std::vector<Frame> frames{{NGHTTP2_SETTINGS},
                            {NGHTTP2_WINDOW_UPDATE, 0, 0, wide},
                            {NGHTTP2_HEADERS, kWholeHead, 1, head},
                            {NGHTTP2_WINDOW_UPDATE, 0, 1, wide}};
  for (const std::string_view piece : cut_up(body))
    frames.push_back({NGHTTP2_DATA, 0, 1, std::string{piece}});
  frames.push_back({NGHTTP2_DATA, kEnd, 1, ""});

  Conversation conversation;
  Referee referee;
  conversation.send(NGHTTP2_CLIENT_MAGIC);
  for (const Frame& frame : frames) {
    referee.note_sent(frame);
    conversation.send(frame.on_wire());
  }
  do {
    referee.judge(conversation.received());
  } while (!referee.streams[1].is_answered && !referee.streams[1].is_reset && conversation.receive());
  conversation.finish();
  LiveServer::instance().settle();
  return referee.streams[1];
}

void check_grpc(std::string_view input) {
  if (input.empty()) return;
  const std::size_t choice = number_in(input.substr(0, 1));
  const std::string path = kGrpcPaths[choice % 4];
  const std::string_view body = input.substr(1);
  const Referee::Stream answer = call(path, kGrpcCodings[choice / 4 % 4], body);

  require(answer.is_answered && find_field(answer.response, ":status") == "200", "every call is answered");
  const auto status = find_field(answer.trailers.empty() ? answer.response : answer.trailers, "grpc-status");
  require(status && status != "2", "a call ends with a status, and no handler fails");
  std::string_view rest = answer.response_body;
  while (rest.size() >= 5 && rest.size() - 5 >= number_in(rest.substr(1, 4)))
    rest.remove_prefix(5 + number_in(rest.substr(1, 4)));
  require(rest.empty(), "an answer is whole messages", answer.response_body);

  const Echoes model = model_chat(body);
  const std::string expected = model.status ? std::to_string(static_cast<int>(*model.status)) : "";
  if (path.ends_with("/Chat")) {
    require(model.status ? answer.response_body == model.body && status == expected
                         : answer.response_body.starts_with(model.body),
            "a stream's messages arrive until the first bad one", answer.response_body);
  } else if (path.ends_with("/Say") && status == "0" && model.status) {
    require(model.status == Code::kOk && answer.response_body == model.body, "only a good call succeeds");
  }
}

}  // namespace

Subject grpc_subject() {
  const std::string hello = grpc_message("\n\5hello");
  const std::string gzipped = grpc_message(
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xe3\x62\xca\xc8\x04\x00\x45\xd3\x37\xd4\x04\x00\x00\x00"s, 1);
  const std::string deflated = grpc_message("\x78\x9c\xe3\x62\xca\xc8\x04\x00\x01\x6b\x00\xde"s, 1);
  return {.name = "grpc",
          .check = check_grpc,
          .seeds = {'\0' + hello, '\1' + hello + grpc_message("") + hello, '\5' + hello + gzipped + hello,
                    '\x08' + deflated, '\2' + grpc_message("\n\tfuzz.Echo"),
                    '\3' + grpc_message("\x3a\0"s) + grpc_message("\x22\tfuzz.Echo") +
                        grpc_message("\x1a\x1egoogle/protobuf/wrappers.proto")},
          .words = {hello, gzipped, deflated, grpc_message(""), "\0\xff\xff\xff\xff"s, "fuzz.Echo.Say"},
          .findings = {},
          .rounds = 300};
}

}  // namespace weft::fuzz
