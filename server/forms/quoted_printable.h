#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// Decodes one line of quoted-printable text (RFC 2045, section 6.7), with its line end if it has one. An '='
/// that begins no escape stands for itself.
std::string decode_quoted_printable(std::string_view line);

}  // namespace weft::detail
