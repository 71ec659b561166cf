#include "app/check.h"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "runtime/ext/socket.h"
#include "server/server_options.h"
#include "server/tls/acceptor.h"

namespace weft::app {
namespace {

struct NamedAddress {
  std::string_view setting;
  std::string_view address;
};

std::vector<NamedAddress> addresses_of(const config::Settings& settings) {
  std::vector<NamedAddress> all{{"listen", settings.listen}, {"admin_listen", settings.admin_listen}};
  for (const std::string& text : settings.server.also_listen)
    all.push_back({"also_listen", detail::ExtraListener::parse(text).address});
  return all;
}

bool is_tcp(std::string_view address) {
  return !detail::unix_path_of(address) && !detail::inherited_descriptor_of(address);
}

/// Whether a listener on `address` surely leaves no room for one on `other`.
bool takes_place_of(std::string_view address, std::string_view other) {
  if (!is_tcp(address) || !is_tcp(other)) return address == other;
  const std::string_view host = address.substr(0, address.rfind(':'));
  const std::string_view port = address.substr(host.size());
  if (port == ":0" || !other.ends_with(port)) return false;
  return address == other || host.empty() || host == (other.starts_with('[') ? "[::]" : "0.0.0.0");
}

}  // namespace

void check_settings(const Program& program, const config::Settings& settings) {
  const std::vector<NamedAddress> all = addresses_of(settings);
  for (auto first = all.begin(); first != all.end(); ++first) {
    for (auto second = first + 1; second != all.end(); ++second) {
      if (!takes_place_of(first->address, second->address) &&
          !takes_place_of(second->address, first->address))
        continue;
      throw std::invalid_argument(fmt::format("{} ({}) and {} ({}) need different {}", first->setting,
                                              first->address, second->setting, second->address,
                                              is_tcp(first->address) ? "ports" : "sockets"));
    }
  }
  if (program.check) program.check();
}

void check_tls_files(const config::Settings& settings) {
  const http::ServerOptions options = detail::validated(settings.server);
  if (!options.tls_cert.empty()) const detail::TlsAcceptor trial{options};
}

bool inherits_a_listener(const config::Settings& settings) {
  return std::ranges::any_of(addresses_of(settings), [](const NamedAddress& each) {
    return detail::inherited_descriptor_of(each.address).has_value();
  });
}

// A descriptor that is closed on exec is one that this process has opened itself.
void check_inherited_descriptors(const config::Settings& settings) {
  for (const auto& [setting, address] : addresses_of(settings)) {
    if (const auto fd = detail::inherited_descriptor_of(address); fd && fcntl(*fd, F_GETFD) != 0) {
      throw std::invalid_argument(
          fmt::format("{} is {}, but the process has inherited no such descriptor", setting, address));
    }
  }
}

}  // namespace weft::app
