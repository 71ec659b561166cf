// The weft program. Apart from the live page's buttons, it uses nothing that a user's program could not.

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/app.h>
#include <weft/http/files.h>
#include <weft/http/proxy.h>

#include "app/demo.h"
#include "config/text.h"
#include "handlers/routes.h"

namespace {

// A program's text settings come as they were written, but no mapping begins or ends with white space.
void trim_each(std::vector<std::string>& mappings) {
  for (std::string& mapping : mappings) mapping = std::string{weft::config::trim(mapping)};
}

void add_proxy_routes(weft::http::Router& routes, std::string_view mapping,
                      const weft::http::ProxyOptions& options) try {
  const std::size_t equals = mapping.find('=');
  if (equals == std::string_view::npos || !mapping.starts_with('/'))
    throw std::invalid_argument("expected PREFIX=URL, as in /api=http://127.0.0.1:9000");
  weft::http::add_proxy(routes, mapping.substr(0, equals), mapping.substr(equals + 1), options);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument("bad value '" + std::string{mapping} + "' for proxy: " + error.what());
}

void add_static_routes(weft::http::Router& routes, std::string_view mapping,
                       const weft::http::FileOptions& options) try {
  const std::size_t equals = mapping.find('=');
  if (equals == std::string_view::npos)
    throw std::invalid_argument("expected PREFIX=DIR, as in /assets=./public");
  weft::http::add_files(routes, mapping.substr(0, equals), mapping.substr(equals + 1), options);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument("bad value '" + std::string{mapping} + "' for static: " + error.what());
}

}  // namespace

int main(int argc, char** argv) {
  bool demo = false;
  std::vector<std::string> proxies;
  weft::http::ProxyOptions proxy_options;
  std::optional<weft::Duration> proxy_timeout = proxy_options.timeout;
  std::vector<std::string> directories;
  weft::http::FileOptions file_options;

  weft::app::Program program{
      .name = "weft",
      .version = WEFT_VERSION,
      .description =
          "An HTTP server on a Go-style fiber scheduler. It answers /plaintext and /json, and can "
          "serve files and forward to other servers.",
      .examples = {
          {"weft --demo --procs 1", "Try the /demo/* routes, and watch them at http://127.0.0.1:8081/debug/"},
          {"weft --static /=./public --proxy /api=http://127.0.0.1:9000",
           "Serve a directory, and forward /api to another server"}}};
  program.settings = [&](weft::app::Settings& settings) {
    settings.add({.name = "demo", .help = "Add /echo and the /demo/* routes"}, demo);
    settings.add(
        {.name = "proxy", .help = "Forward the paths under PREFIX to URL", .value_name = "PREFIX=URL"},
        proxies);
    settings.add({.name = "proxy-timeout", .help = "How long an upstream may stay silent"}, proxy_timeout);
    settings.add({.name = "proxy-keep-host", .help = "Pass the client's Host header on to upstreams"},
                 proxy_options.keep_host);
    settings.add(
        {.name = "static", .help = "Serve the files in DIR under PREFIX", .value_name = "PREFIX=DIR"},
        directories);
    settings.add({.name = "static-follow-links", .help = "Serve symbolic links that lead out of DIR"},
                 file_options.follow_links);
  };
  program.routes = [&](weft::http::Router& routes) {
    trim_each(proxies);
    trim_each(directories);
    weft::handlers::add_basic_routes(routes, proxies);
    if (demo) weft::handlers::add_demo_routes(routes, proxies);
    proxy_options.timeout = proxy_timeout.value_or(weft::Duration::max());
    if (proxy_options.timeout <= weft::Duration::zero())
      throw std::invalid_argument("proxy_timeout must be positive, or off");
    for (const std::string& mapping : proxies) add_proxy_routes(routes, mapping, proxy_options);
    for (const std::string& mapping : directories) add_static_routes(routes, mapping, file_options);
  };
  // Making these routes starts nothing, and finds every bad mapping and every clash between them.
  program.check = [&] {
    weft::http::Router trial;
    program.routes(trial);
  };
  return weft::app::main(argc, argv, program, [&](weft::Runtime& runtime, std::string origin, int procs) {
    return demo ? weft::app::demo_experiments(runtime, std::move(origin), procs) : nullptr;
  });
}
