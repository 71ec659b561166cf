#pragma once

#include <array>
#include <memory>

#include "runtime/ext/free_list.h"
#include "server/http2/response_fields.h"
#include "server/pipeline/pipeline.h"
#include "server/transport/connection_table.h"
#include "server/transport/protocol.h"

namespace weft::detail::http2 {

class Stream;

/// What a session needs only while its connection's fiber runs.
struct Workspace : ListNode<Workspace> {
  std::array<char, std::size_t{32} * 1024> input;
  Buffer output;
  ResponseFields fields;
};

/// A server's HTTP/2: it starts sessions, and pools their streams and workspaces. For fibers only.
class Protocol final : public SessionProtocol {
 public:
  Protocol(Environment& server_environment, Pipeline& server_pipeline, ConnectionTable& server_connections);
  ~Protocol();

  std::unique_ptr<ProtocolSession> start_session(Connection& connection) override;

  /// The caller owns the stream until it gives it back.
  Stream& take_stream();
  void give(Stream& stream) noexcept;
  std::unique_ptr<Workspace> take_workspace();
  void give(std::unique_ptr<Workspace> workspace) noexcept;

  /// As FreeList's.
  void sweep() noexcept;
  void clear() noexcept;

  Environment& environment;
  Pipeline& pipeline;
  ConnectionTable& connections;

 private:
  FreeList<Stream> lean_;
  FreeList<Stream> bulky_;
  FreeList<Workspace> workspaces_;
};

}  // namespace weft::detail::http2
