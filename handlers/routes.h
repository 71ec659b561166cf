// The routes of the weft program. Each handler has a file of its own.
#pragma once

#include <span>
#include <string>

#include <weft/http/router.h>

namespace weft::handlers {

/// It leaves out those whose paths one of the proxy's mappings forwards.
void add_basic_routes(http::Router& routes, std::span<const std::string> proxies);
/// With these, any client can load the server. A mapping replaces /echo in the same way.
void add_demo_routes(http::Router& routes, std::span<const std::string> proxies);
/// Those of the demo that share a broadcast.
void add_realtime_routes(http::Router& routes);

void plaintext(http::Request& request, http::Response& response);
void json(http::Request& request, http::Response& response);
void echo(http::Request& request, http::Response& response);

void sleep(http::Request& request, http::Response& response);
void spawn(http::Request& request, http::Response& response);
void cpu(http::Request& request, http::Response& response);
void tenant(http::Request& request, http::Response& response);
void block(http::Request& request, http::Response& response);
void memory(http::Request& request, http::Response& response);
void fanout(http::Request& request, http::Response& response);
void orphan(http::Request& request, http::Response& response);
void pipeline(http::Request& request, http::Response& response);
void deadlock(http::Request& request, http::Response& response);

}  // namespace weft::handlers
