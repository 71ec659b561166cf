#include "server/server_options.h"

#include <sys/resource.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "runtime/ext/base.h"
#include "runtime/ext/socket.h"
#include "server/message/syntax.h"
#include "server/transport/endpoint.h"

namespace weft::detail {

ExtraListener ExtraListener::parse(std::string_view text) {
  if (unix_path_of(text) || inherited_descriptor_of(text)) return {text};
  const bool is_secure = text.starts_with("https://");
  if (!is_secure && !text.starts_with("http://")) {
    throw std::invalid_argument("bad value '" + std::string{text} +
                                "' for also_listen: expected http://HOST:PORT, https://HOST:PORT, "
                                "unix:PATH or fd:N");
  }
  return {text.substr(text.find("//") + 2), is_secure};
}

std::uint64_t memory_limit_for(const http::ServerOptions& options) {
  return std::min(cgroup::MemoryGauge::of_process().ceiling(), options.max_memory.value_or(UINT64_MAX));
}

// Some descriptors are left for files, upstreams and the admin listener.
std::size_t affordable_connections(bool is_secure) {
  const std::uint64_t memory_each = idle_connection_memory(is_secure);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::uint64_t spare = std::clamp<std::uint64_t>(limit.rlim_cur / 16, 32, 4096);
  const std::uint64_t by_descriptors = limit.rlim_cur - std::min(spare, limit.rlim_cur / 2);
  return std::max<std::uint64_t>(
      std::min(by_descriptors, cgroup::read_memory_limit().value_or(UINT64_MAX) / memory_each), 1);
}

http::ServerOptions validated(const http::ServerOptions& options) {
  const auto positive = [](std::optional<Duration> duration, const std::string& name) {
    if (duration && *duration <= Duration::zero()) throw std::invalid_argument(name + " must be positive");
  };
  positive(options.header_timeout, "header_timeout");
  positive(options.idle_timeout, "idle_timeout");
  positive(options.body_timeout, "body_timeout");
  positive(options.write_timeout, "write_timeout");
  positive(options.request_timeout, "request_timeout");
  positive(options.max_queue_time, "max_queue_time");
  positive(options.max_connection_age, "max_connection_age");
  positive(options.slow_request, "slow_request");
  if (options.max_connections == 0U) throw std::invalid_argument("max_connections must be at least 1");
  if (options.max_streams == 0) throw std::invalid_argument("max_streams must be at least 1");
  if (options.max_header_size < 64 || options.max_header_size > (std::size_t{1} << 30)) {
    throw std::invalid_argument("max_header_size must be from 64 bytes to 1 GiB");
  }
  if (!options.tenant_header.empty() && !is_token(options.tenant_header))
    throw std::invalid_argument("tenant_header must be the name of a header, such as X-Tenant");
  if (options.tls_cert.empty() != options.tls_key.empty())
    throw std::invalid_argument("TLS needs both tls_cert and tls_key, which may be the same file");
  if (options.tls_cert.empty() && !options.tls_client_ca.empty())
    throw std::invalid_argument("tls_client_ca needs TLS: set tls_cert and tls_key");
  for (const std::string& text : options.also_listen) {
    if (ExtraListener::parse(text).is_secure && options.tls_cert.empty())
      throw std::invalid_argument("also_listen has " + text + ", which needs tls_cert and tls_key");
  }
  return options;
}

}  // namespace weft::detail
