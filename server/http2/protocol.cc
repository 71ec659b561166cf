#include "server/http2/protocol.h"

#include "server/http2/session.h"
#include "server/http2/stream.h"

namespace weft::detail::http2 {
namespace {

// One poll can bring a hundred streams on each of many connections.
constexpr std::size_t kMaxLean = 2048;
constexpr std::size_t kMaxBulky = 32;

}  // namespace

Protocol::Protocol(Environment& server_environment, Pipeline& server_pipeline,
                   ConnectionTable& server_connections)
    : environment(server_environment),
      pipeline(server_pipeline),
      connections(server_connections),
      lean_(kMaxLean),
      bulky_(kMaxBulky),
      workspaces_(1) {}

Protocol::~Protocol() = default;

std::unique_ptr<ProtocolSession> Protocol::start_session(Connection& connection) {
  return std::make_unique<Session>(*this, connection);
}

Stream& Protocol::take_stream() {
  std::unique_ptr<Stream> stream = lean_.take();
  if (!stream) stream = bulky_.take();
  if (!stream) return *new Stream(*this);
  stream->reuse();
  return *stream.release();
}

void Protocol::give(Stream& stream) noexcept {
  if (!stream.let_go()) return;
  stream.recycle();
  (stream.is_bulky() ? bulky_ : lean_).give(std::unique_ptr<Stream>{&stream});
}

std::unique_ptr<Workspace> Protocol::take_workspace() {
  std::unique_ptr<Workspace> workspace = workspaces_.take();
  return workspace ? std::move(workspace) : std::make_unique_for_overwrite<Workspace>();
}

void Protocol::give(std::unique_ptr<Workspace> workspace) noexcept {
  workspace->output.clear();
  workspaces_.give(std::move(workspace));
}

void Protocol::sweep() noexcept {
  lean_.sweep();
  bulky_.sweep();
  workspaces_.sweep();
}

void Protocol::clear() noexcept {
  lean_.clear();
  bulky_.clear();
  workspaces_.clear();
}

}  // namespace weft::detail::http2
