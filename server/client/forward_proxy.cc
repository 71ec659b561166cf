#include "server/client/forward_proxy.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "runtime/ext/socket.h"
#include "server/client/outgoing.h"
#include "server/message/syntax.h"
#include "server/message/target.h"

namespace weft::detail {
namespace {

// Connecting to an unspecified address reaches this machine too.
constexpr std::string_view kThisMachine = "localhost,127.0.0.0/8,::1,0.0.0.0,::,";

std::string_view variable_in_either_case(std::string name) {
  if (const char* value = std::getenv(name.c_str()); value && *value) return value;
  std::ranges::transform(name, name.begin(), to_lower);
  const char* value = std::getenv(name.c_str());
  return value ? value : "";
}

std::string proxy_credentials_of(std::string_view user_info) {
  std::string plain;
  percent_decode(user_info, Plus::kItself, plain);
  if (user_info.find(':') == std::string_view::npos) plain += ':';
  std::string encoded((plain.size() + 2) / 3 * 4 + 1, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(plain.data()),
                                 static_cast<int>(plain.size())));
  return "Proxy-Authorization: Basic " + encoded.append(kLineEnd);
}

std::optional<ForwardProxy> proxy_named_by(const std::string& variable) {
  std::string_view url = trim(variable_in_either_case(variable));
  if (url.empty()) return std::nullopt;
  // It does not quote the value, which may hold a password.
  ForwardProxy unusable{.problem = variable + " must have the form http://[USER:PASSWORD@]HOST[:PORT]"};
  if (const std::size_t end = url.find("://"); end != std::string_view::npos) {
    if (!same_name(url.substr(0, end), "http")) return unusable;
    url.remove_prefix(end + 3);
  }
  ForwardProxy proxy;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    proxy.credentials = proxy_credentials_of(url.substr(0, at));
    url.remove_prefix(at + 1);
  }
  try {
    proxy.address = Url::parse("http://" + std::string{url}).destination.address;
  } catch (const std::invalid_argument&) {
    return unusable;
  }
  return proxy;
}

}  // namespace

ForwardProxies::ForwardProxies(const http::ClientOptions& options) {
  if (!options.proxy_from_environment || !options.unix_socket.empty()) return;
  plain_ = proxy_named_by("HTTP_PROXY");
  secure_ = proxy_named_by("HTTPS_PROXY");
  if (!plain_ && !secure_) return;

  const std::string list = std::string{kThisMachine}.append(variable_in_either_case("NO_PROXY"));
  if (list_contains(list, "*")) plain_ = secure_ = std::nullopt;
  for (std::string_view rest = list; !rest.empty();) {
    try {
      exemptions_.push_back(Exemption::parse(trim(take_until(rest, ','))));
    } catch (const std::invalid_argument&) {
      // Other programs share the variable, and have forms of their own.
    }
  }
}

ForwardProxies::Exemption ForwardProxies::Exemption::parse(std::string_view text) {
  if (text.find('/') != std::string_view::npos || parse_ip_address(text))
    return {.network = Network::parse(text)};
  if (text.starts_with("*.")) text.remove_prefix(1);
  const bool has_port = text.find(':') != std::string_view::npos && !text.ends_with(']');
  HostPort named = HostPort::parse(std::string{text}.append(has_port ? "" : ":0"));
  if (named.host.empty()) throw std::invalid_argument("no host");
  if (parse_ip_address(named.host)) return {.network = Network::parse(named.host), .port = named.port};
  return {.domain = std::move(named.host), .port = named.port};
}

bool ForwardProxies::Exemption::covers(std::string_view host,
                                       const std::optional<IpAddress>& address) const noexcept {
  if (network || address) return network && address && network->contains(*address);
  if (!has_suffix(host, domain)) return false;
  host.remove_suffix(domain.size());
  return domain.starts_with('.') || host.empty() || host.ends_with('.');
}

const ForwardProxy* ForwardProxies::choose(const Destination& destination) const {
  const std::optional<ForwardProxy>& proxy = destination.is_secure ? secure_ : plain_;
  if (!proxy) return nullptr;
  const HostPort target = HostPort::parse(destination.address);
  const std::optional<IpAddress> address = parse_ip_address(target.host);
  const bool is_exempt = std::ranges::any_of(exemptions_, [&](const Exemption& each) {
    return (each.port == 0 || each.port == target.port) && each.covers(target.host, address);
  });
  return is_exempt ? nullptr : &*proxy;
}

}  // namespace weft::detail
