#pragma once

#include <span>
#include <string_view>

#include <weft/http/router.h>

namespace weft::detail {

struct PageFile {
  std::string_view name;
  std::span<const unsigned char> content;
};

/// The files of page/, and the chart library. cmake/page.cmake writes its definition.
std::span<const PageFile> page_files() noexcept;

/// Serves them under /debug/, and sets the on_error of `routes` to mark_error_for_pprof().
void add_page_routes(http::Router& routes);

}  // namespace weft::detail
