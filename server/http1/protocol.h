#pragma once

#include <memory>

#include "runtime/ext/free_list.h"
#include "server/pipeline/pipeline.h"
#include "server/transport/connection_table.h"
#include "server/transport/protocol.h"

namespace weft::detail {

class Http1Exchange;

/// A server's HTTP/1: it lends an Http1Exchange to each connection that has input.
class Http1Protocol final : public StatelessProtocol {
 public:
  Http1Protocol(Environment& environment, Pipeline& pipeline, ConnectionTable& connections);
  ~Http1Protocol();

  Result serve(Connection& connection) override;

  /// As FreeList's.
  void sweep() noexcept;
  void clear() noexcept;

 private:
  class ActiveExchange;

  std::unique_ptr<Http1Exchange> take();
  void give(std::unique_ptr<Http1Exchange> exchange) noexcept;
  void keep_for_helpers(std::unique_ptr<Http1Exchange> exchange) noexcept;
  void refuse_without_stack(Transport& transport) noexcept;

  Environment& environment_;
  Pipeline& pipeline_;
  ConnectionTable& connections_;
  FreeList<Http1Exchange> idle_;
};

}  // namespace weft::detail
