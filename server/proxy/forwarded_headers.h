// Which headers pass through the proxy, and which it adds (RFC 9110, section 7.6).
#pragma once

#include <span>
#include <string_view>

#include <weft/http/client.h>
#include <weft/http/message.h>

#include "server/message/exchange.h"
#include "server/message/header_list.h"
#include "server/message/response_state.h"
#include "server/proxy/mapping.h"

namespace weft::detail {

/// Whether the request is a WebSocket handshake. No other upgrade is passed on, because one to HTTP/2 would
/// let the client send requests that neither the routes nor the middleware have seen.
bool wants_websocket(const http::Request& request) noexcept;
/// Whether this is an OPTIONS or TRACE whose Max-Forwards allows no further hop.
bool must_not_be_forwarded(const http::Request& request) noexcept;

http::ClientHeaders headers_for_upstream(const Exchange& exchange, bool keep_host);

/// Adds the upstream's headers to the reply, with redirects translated to paths under `prefix`. A
/// CORS policy of the server's own takes the place of all that the upstream says about CORS.
void copy_response_headers(std::span<const http::Header> headers, const ProxyMapping& mapping,
                           std::string_view prefix, ResponseState& reply, bool has_own_cors = false);
/// For trailers, and for the headers of an interim response.
void copy_extra_fields(std::span<const http::Header> fields, HeaderList& copies);

}  // namespace weft::detail
