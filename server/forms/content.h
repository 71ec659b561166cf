// A request's content: its body with the Content-Encoding undone. Every parser of bodies reads this, while
// Request::body and the proxy have the bytes that were sent.
//
// Besides the errors of Request::body, reading throws http::Error with 415 for an unknown coding, 400 for
// corrupt data, and 413 once the content passes the limit on the body's size.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "server/message/exchange.h"

namespace weft::detail {

/// As Request::read.
using ContentSource = std::function<std::size_t(std::span<char>)>;

/// Reads in constant memory. If the whole body has been read already, each source begins at its start.
ContentSource content_source(Exchange& exchange);

/// Reads the whole body. Later calls return the same view.
std::string_view whole_content(Exchange& exchange);

}  // namespace weft::detail
