#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/grpc.h>

#include "server/grpc/call_counters.h"
#include "server/grpc/message_stream.h"
#include "server/message/route_protocol.h"
#include "server/pipeline/route_table.h"

namespace weft::detail {

/// What makes a route a gRPC method.
class GrpcMethod final : public RouteProtocol {
 public:
  using Handler = std::function<void(MessageStream&, const RouteTable&)>;

  GrpcMethod(std::string its_service, std::string its_name, grpc::Service::Signature its_signature,
             const grpc::ServiceOptions& its_options)
      : service(std::move(its_service)),
        name(std::move(its_name)),
        signature(its_signature),
        options(its_options) {}

  static std::vector<const GrpcMethod*> all_in(const RouteTable& table);
  static bool has_service(const RouteTable& table, std::string_view service);
  void add_to(http::Router& routes, http::RouteOptions route_options, Handler handler) const;

  bool is_spoken_by(const RequestHead& head) const noexcept override;
  TimePoint deadline_of(const RequestHead& head) const noexcept override;
  void end_with_error(ResponseState& reply, int status, std::string_view message) const override;
  void count(const ResponseState& reply, int status) const noexcept override;

  const std::string service;
  const std::string name;
  /// The standard services have no descriptors.
  const grpc::Service::Signature signature;
  const grpc::ServiceOptions options;

 private:
  void serve(Exchange& exchange, const RouteTable& table, const Handler& handler) const;
  std::string path() const { return "/" + service + "/" + name; }

  const std::shared_ptr<CallCounters> counters_ = std::make_shared<CallCounters>(path());
};

// Anyone may call the standard services, whose requests are a name or two.
inline constexpr grpc::ServiceOptions kStandardServiceOptions{.max_message_size = std::size_t{16} * 1024};

// Each does nothing if the routes have it already.
void add_grpc_health(http::Router& routes);
void add_grpc_reflection(http::Router& routes);

}  // namespace weft::detail
