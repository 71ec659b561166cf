// From a request's path to a file.

#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include <fmt/core.h>

#include <weft/http/files.h>

#include "runtime/ext/base.h"
#include "server/files/document_root.h"
#include "server/files/file_cache.h"
#include "server/files/file_response.h"
#include "server/files/media_type.h"
#include "server/files/precompressed.h"
#include "server/message/syntax.h"
#include "server/pipeline/route_table.h"

namespace weft::detail {
namespace {

constexpr std::string_view kIndexFile = "index.html";
constexpr CharacterSet kSegmentCharacters{"-._~!$&'()*+,;=:@"};

// A file has one path. With "a//b" or "a%2Fb" as well, a client could get round a rule or a route for "/a/b".
bool is_public_name(std::string_view name) noexcept {
  return !name.empty() && name.find('/') == std::string_view::npos &&
         (name.front() != '.' || name == ".well-known");
}

// Empty segments are left out and a backslash is encoded, so no browser can read a host into the location.
void redirect_to_own_path(Exchange& exchange, bool is_directory) {
  const Target& target = exchange.head.target;
  std::string location;
  for (const std::string_view segment : target.segments) {
    if (segment.empty()) continue;
    location += '/';
    for (const char c : segment) {
      location += kSegmentCharacters.contains_all({&c, 1})
                      ? std::string{c}
                      : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  if (is_directory) location += '/';
  if (!target.query.empty()) location.append("?").append(target.query);
  exchange.response.status(301)
      .header("Location", location)
      .text(is_directory ? "This is a directory.\n" : "This path has an empty segment.\n");
}

void redirect_to_directory(Exchange& exchange) { redirect_to_own_path(exchange, true); }

// Scanners ask for missing files all day, so these throw nothing.
void refuse_file(Exchange& exchange, int error) {
  const auto answer = [&](int status, std::string_view message) {
    exchange.reply.replace_with_error(status, message);
    exchange.pass_to_on_error();
  };
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case EINVAL:  // A name that this file system cannot have.
    case ELOOP:
    case ENXIO:  // A socket, or a device that is not there.
    case ENODEV:
      return answer(404, "There is no such file.");
    case EACCES:
    case EPERM:
      return answer(403, "The server may not read this file.");
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:  // Another process has a lease on it.
      exchange.response.header("Retry-After", "1");
      return answer(503, "The server cannot open this file for now.");
    default:
      throw std::system_error(error, std::generic_category(), "cannot open the file");
  }
}

class FileServer {
 public:
  FileServer(std::string_view directory, const http::FileOptions& options)
      : root_(directory, options.follow_links) {}

  void answer(Exchange& exchange) {
    // The pattern is the prefix, with that of any group, and perhaps "/{path...}".
    const auto pattern = exchange.route->pattern.segments();
    const std::size_t prefix_size = pattern.size() - (pattern.back().kind == Pattern::Kind::kRest ? 1 : 0);
    const auto names = std::span{exchange.head.target.segments}.subspan(prefix_size);
    if (names.empty()) return redirect_to_directory(exchange);
    const bool wants_index = names.back().empty();
    if (std::ranges::any_of(names.first(names.size() - 1), &std::string_view::empty))
      return redirect_to_own_path(exchange, wants_index);
    if (!std::ranges::all_of(names.first(names.size() - (wants_index ? 1 : 0)), is_public_name))
      return refuse_file(exchange, ENOENT);

    std::string path{exchange.request.param("path")};
    if (wants_index) path += kIndexFile;
    if (const auto kept = cache_.find(root_, path))
      return respond(exchange, path, kept->content, kept->status);
    const OpenFile file = root_.open(path);
    if (!file) return refuse_file(exchange, file.error());

    struct stat status;
    if (fstat(file.fd(), &status) != 0) throw std::system_error(last_error(), "cannot examine the file");
    if (S_ISDIR(status.st_mode) && !wants_index) return redirect_to_directory(exchange);
    if (!S_ISREG(status.st_mode)) return refuse_file(exchange, ENOENT);
    cache_.offer(path, file.fd(), status);
    respond(exchange, path, file.fd(), status);
  }

 private:
  void respond(Exchange& exchange, const std::string& path, FileBody file, const struct stat& status) const {
    if (exchange.reply.may_compress && respond_with_precompressed(exchange, root_, path, status)) return;
    respond_with_file(exchange, file, status, media_type_of(path));
  }

  const DocumentRoot root_;
  FileCache cache_;
};

}  // namespace
}  // namespace weft::detail

namespace weft::http {

void add_files(Router& routes, std::string_view prefix, std::string_view directory,
               const FileOptions& options) {
  if (!prefix.starts_with('/') || prefix.find("//") != std::string_view::npos ||
      prefix.find_first_of("?#{}") != std::string_view::npos) {
    throw std::invalid_argument("the prefix '" + std::string{prefix} +
                                "' is not a plain path, such as /assets");
  }
  if (prefix.ends_with('/')) prefix.remove_suffix(1);

  const Handler handler = [files = std::make_shared<detail::FileServer>(directory, options)](
                              Request& request, Response&) { files->answer(detail::Exchange::of(request)); };
  Router trial = detail::RouteTable::separate_copy(routes);  // So that a conflict leaves `routes` as it was.
  for (Router* router : {&trial, &routes}) {
    router->get(std::string{prefix} + "/{path...}", handler);
    if (!prefix.empty()) router->get(prefix, handler);
  }
}

}  // namespace weft::http
