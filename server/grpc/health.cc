// grpc.health.v1.Health. Every service has the server's readiness.
#include <protozero/pbf_reader.hpp>

#include <weft/fiber.h>

#include "server/grpc/method.h"

namespace weft::detail {
namespace {

constexpr const char* kHealthService = "grpc.health.v1.Health";
constexpr Duration kWatchInterval = 1s;

// A HealthCheckResponse with each of its statuses.
constexpr std::string_view kServing = "\x08\x01";
constexpr std::string_view kNotServing = "\x08\x02";
constexpr std::string_view kUnknownService = "\x08\x03";

bool asks_for_known_service(MessageStream& messages, const RouteTable& table) try {
  const std::string request = messages.receive_only();
  protozero::pbf_reader fields{request};
  const std::string service =
      fields.next(1, protozero::pbf_wire_type::length_delimited) ? fields.get_string() : "";
  return service.empty() || GrpcMethod::has_service(table, service);
} catch (const protozero::exception&) {
  throw grpc::Error{grpc::Code::kInternal, "The message is not a HealthCheckRequest."};
}

std::string_view health_of(const Environment& environment) {
  const std::function<bool()>& is_ready = environment.options.is_ready;
  return !environment.is_draining() && (!is_ready || is_ready()) ? kServing : kNotServing;
}

void check_health(MessageStream& messages, const RouteTable& table) {
  if (!asks_for_known_service(messages, table))
    throw grpc::Error{grpc::Code::kNotFound, "There is no such service."};
  messages.send(health_of(messages.exchange.environment), true);
}

// It ends in a drain, which it would otherwise hold up.
void watch_health(MessageStream& messages, const RouteTable& table) {
  const Environment& environment = messages.exchange.environment;
  const bool is_known = asks_for_known_service(messages, table);
  for (std::string_view sent;; sleep_for(kWatchInterval)) {
    const bool is_last = environment.is_draining();
    const std::string_view health = is_known ? health_of(environment) : kUnknownService;
    if (std::exchange(sent, health) != health) messages.send(health);
    if (is_last) return;
  }
}

}  // namespace

void add_grpc_health(http::Router& routes) {
  if (GrpcMethod::has_service(RouteTable::of(routes), kHealthService)) return;
  GrpcMethod{kHealthService, "Check", {}, kStandardServiceOptions}.add_to(routes, {}, check_health);
  GrpcMethod{kHealthService, "Watch", {.is_stream = true}, kStandardServiceOptions}.add_to(routes, {},
                                                                                           watch_health);
}

}  // namespace weft::detail
