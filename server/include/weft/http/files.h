#pragma once

#include <string_view>

#include <weft/http/router.h>

namespace weft::http {

struct FileOptions {
  /// Serves symbolic links that lead out of the directory. Whoever can make a link there can then publish any
  /// file that the server may read.
  bool follow_links = false;
};

/// Serves static files: answers GET and HEAD under `prefix`, such as "/assets" or "/", from `directory`.
/// Supports Content-Type, index.html, ETag and Last-Modified, conditional requests and ranges. More specific
/// routes take precedence.
///
/// No path can escape the directory, nor by default a link. Names that begin with a dot are hidden, except
/// ".well-known". Any file, or the directory itself, may be replaced at any time.
///
/// Throws std::invalid_argument, and adds no route, if the prefix is not a literal path, if it conflicts with
/// an existing route, or if the directory does not exist.
void add_files(Router& routes, std::string_view prefix, std::string_view directory,
               const FileOptions& options = {});

}  // namespace weft::http
