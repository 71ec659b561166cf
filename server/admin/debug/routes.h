// The handlers under /debug/, a file each. They run on the admin listener's runtime, and look at the main
// one.
#pragma once

#include <weft/http/message.h>
#include <weft/http/server.h>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"

namespace weft::detail {

/// GET /debug/fibers[?format=json][&state=][&route=][&request=][&seconds=][&list=]
void serve_fibers(Runtime& runtime, http::Request& request, http::Response& response);

/// GET /debug/requests[?format=json][&id=][&route=][&seconds=][&sort=][&per_route=][&limit=]
void serve_requests(Runtime& runtime, const http::Server& server, http::Request& request,
                    http::Response& response);

/// GET /debug/pprof/profile[?seconds=][&format=json]
void serve_cpu_profile(http::Request& request, http::Response& response);

/// GET /debug/pprof/heap
void serve_heap_profile(http::Request& request, http::Response& response);

/// GET /debug/pprof/fibers
void serve_fiber_profile(Runtime& runtime, http::Request& request, http::Response& response);

/// GET and PUT /debug/log-level, whose body is the level's name.
void serve_log_level(http::Request& request, http::Response& response);
void change_log_level(http::Request& request, http::Response& response);

/// For Router::on_error. `go tool pprof` shows an error's text only if it has X-Go-Pprof and is plain text.
void mark_error_for_pprof(http::Request& request, http::Response& response, const http::Error& error);

/// GET /debug/trace[?seconds=], in the Trace Event Format.
void serve_trace(Runtime& runtime, http::Request& request, http::Response& response);

}  // namespace weft::detail
