#include "config/settings.h"

#include <cstdint>
#include <stdexcept>
#include <utility>

#include <weft/detail/network.h>
#include <weft/http/client.h>
#include <weft/http/middleware.h>

namespace weft::config {
namespace {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr int kMaxThreads = 1'000'000;

/// Declares settings under one heading.
struct Group {
  Registry& registry;
  std::string heading;

  template <class T>
  void add(const char* name, const char* value_name, T* variable, Syntax<T> syntax, const char* help) const {
    registry.add({.name = name, .group = heading, .help = help, .value_name = value_name}, variable,
                 std::move(syntax));
  }

  void add_switch(const char* name, bool* variable, const char* help) const {
    add(name, "", variable, boolean(), help);
  }

  void add_list(const char* name, const char* value_name, std::vector<std::string>* variable,
                Syntax<std::string> item, const char* help) const {
    registry.add({.name = name, .group = heading, .help = help, .value_name = value_name}, variable,
                 std::move(item));
  }
};

void check_network(const std::string& text) try {
  detail::Network::parse(text);
} catch (const std::invalid_argument& reason) {
  throw Error{reason.what()};
}

void check_proxy(const std::string& text) {
  if (text != "unix:") check_network(text);
}

void check_origin(const std::string& text) try {
  http::cors({.origins = {text}});
} catch (const std::invalid_argument&) {
  throw Error{"expected SCHEME://HOST[:PORT] with no path, such as 'https://app.example', or '*' for all"};
}

void check_endpoint(const std::string& text) try {
  if (!text.empty()) http::Client::check_url(text);
} catch (const std::invalid_argument& reason) {
  throw Error{reason.what()};
}

/// One setting for both of the access log's options: "names" sets only the first.
Syntax<bool> on_off_or_names(bool& has_values) {
  return {[&has_values](std::string_view input) {
            const std::optional<bool> is_on = or_word("names", boolean()).parse(input);
            has_values = is_on.value_or(false);
            return is_on.value_or(true);
          },
          [&has_values](const bool& has_names) {
            return has_names && !has_values ? Literal{std::string{"names"}} : Literal{has_names};
          }};
}

void declare_serving(const Group& group, Settings& settings) {
  group.add("listen", "HOST:PORT", &settings.listen, listen_address(),
            "The address to listen on, or unix:PATH or fd:N; :8080 means all interfaces");
  group.add_list("also-listen", "ADDRESS", &settings.server.also_listen, extra_listen_address(),
                 "Another listener: http://HOST:PORT, https://HOST:PORT, unix:PATH or fd:N");
  group.add("admin-listen", "HOST:PORT", &settings.admin_listen, listen_address(),
            "Where to serve metrics, health checks and /debug/");
  group.add_list("debug-allow", "CIDR", &settings.debug_allow, trimmed_text().checked(check_network),
                 "Networks that may use /debug/*; replaces the default");
  group.add_list("trusted-proxies", "CIDR", &settings.server.trusted_proxies,
                 trimmed_text().checked(check_proxy), "Peers whose X-Forwarded-For and -Proto are believed");
  group.add_switch("trust-forwarded-host", &settings.server.trust_forwarded_host,
                   "Believe their X-Forwarded-Host too");
  group.add_list("cors-origin", "ORIGIN", &settings.server.cors_origins, trimmed_text().checked(check_origin),
                 "An origin whose pages may call this server, or * for all");
  group.add_switch("compress", &settings.server.compress,
                   "Compress responses with gzip or zstd, and serve precompressed static files");
  group.add("tls-cert", "FILE", &settings.server.tls_cert, trimmed_text(),
            "The PEM certificate and its chain; enables TLS on --listen");
  group.add("tls-key", "FILE", &settings.server.tls_key, trimmed_text(), "The certificate's PEM private key");
  group.add("tls-client-ca", "FILE", &settings.server.tls_client_ca, trimmed_text(),
            "TLS clients must show a certificate from these PEM authorities");
}

void declare_scheduler(const Group& group, Settings& settings) {
  group.registry.add(
      {.name = "procs",
       .group = group.heading,
       .help = "How many fibers run at once; if unset, GOMAXPROCS, or else the CPU limit rounded up",
       .value_name = "N",
       .fallback_variable = "GOMAXPROCS",
       .source = &settings.procs_source},
      &settings.runtime.procs, or_sentinel("auto", 0, integer(1, detail::kMaxProcessors)));
  group.add("cpu-limit", "CPUS", &settings.runtime.cpu_limit, or_word("auto", cpus()),
            "The CPU limit, such as 0.5 or 500m; auto reads it from the cgroup");
  group.add_switch("pacing", &settings.runtime.pacing,
                   "Spread CPU use over each quota period to avoid kernel throttling");
  group.add_switch("preemption", &settings.runtime.preemption,
                   "Preempt a fiber that computes past its time slice");
  group.add("max-threads", "N", &settings.runtime.max_threads, integer(1, kMaxThreads),
            "Maximum number of worker threads");
  group.add("blocking-threads", "N", &settings.runtime.blocking_threads, integer(1, kMaxThreads),
            "Size of the thread pool for weft::blocking");
  group.add("stack-size", "SIZE", &settings.runtime.stack_size, size(16 * kKiB, 1024 * kMiB),
            "Address space for each fiber's stack");
  group.add_list("shared-thread-locals", "NAME", &settings.runtime.shared_thread_locals, trimmed_text(),
                 "A thread_local whose use need not make a fiber keep its thread; may be repeated");
}

void declare_limits(const Group& group, Settings& settings) {
  group.add("max-connections", "N", &settings.server.max_connections,
            or_word("auto", integer<std::size_t>(1, 1'000'000'000), {"0"}),
            "Maximum open connections; auto derives it from the file and memory limits");
  group.add("max-connection-age", "DURATION", &settings.server.max_connection_age, duration_or_off(),
            "Close connections of about this age, so that new replicas get traffic");
  group.add("max-streams", "N", &settings.server.max_streams, integer<std::uint32_t>(1, 10'000),
            "Maximum concurrent streams on one HTTP/2 connection");
  group.add("max-queue-time", "DURATION", &settings.server.max_queue_time, duration_or_off(),
            "No request gets 503 for CPU time until one has waited this long to start");
  group.add("tenant-header", "NAME", &settings.server.tenant_header, trimmed_text(),
            "Requests with the same value of this header share the CPU as one tenant");
  group.add("max-memory", "SIZE", &settings.server.max_memory, or_word("auto", size(kMiB)),
            "A limit on resident memory; auto is the cgroup's limit, or the machine's memory");
  group.add("min-body-rate", "SIZE", &settings.server.min_body_rate, size(),
            "Minimum upload rate of a request body, per second; 0 is no minimum");
  group.add("max-header-size", "SIZE", &settings.server.max_header_size, size(256, 16 * kMiB),
            "Maximum size of the request line and headers; larger gets 414 or 431");
  group.add("max-body-size", "SIZE", &settings.server.max_body_size, or_sentinel("off", UINT64_MAX, size()),
            "Maximum size of a request body; larger gets 413; off is no limit");
}

void declare_timeouts(const Group& group, Settings& settings) {
  const Syntax<Duration> timeout = duration<Duration>(std::chrono::milliseconds{1});
  group.add("header-timeout", "DURATION", &settings.server.header_timeout, timeout,
            "How long a request's headers may take to arrive");
  group.add("idle-timeout", "DURATION", &settings.server.idle_timeout, timeout,
            "How long a keep-alive connection may be idle");
  group.add("body-timeout", "DURATION", &settings.server.body_timeout, timeout,
            "How long reading a body may make no progress");
  group.add("write-timeout", "DURATION", &settings.server.write_timeout, timeout,
            "How long writing a response may make no progress");
  group.add("request-timeout", "DURATION", &settings.server.request_timeout, duration_or_off(),
            "The deadline of each request; a request that misses it gets 504");
  group.add("shutdown-delay", "DURATION", &settings.shutdown_delay, duration(),
            "How long to keep serving after SIGTERM, while /readyz fails");
  group.add("shutdown-timeout", "DURATION", &settings.server.shutdown_timeout, duration(),
            "How long requests may take to finish after the shutdown delay");
}

void declare_logging(const Group& group, Settings& settings) {
  group.add("log-level", "LEVEL", &settings.log_level,
            choice<log::Level>({{"debug", log::Level::kDebug},
                                {"info", log::Level::kInfo},
                                {"warn", log::Level::kWarn},
                                {"warning", log::Level::kWarn},
                                {"error", log::Level::kError}}),
            "debug, info, warn or error");
  group.add("log-format", "text|json", &settings.log_format,
            choice<LogFormat>({{"text", LogFormat::kText}, {"json", LogFormat::kJson}}),
            "The format of the log, which goes to standard error");
  group.add_switch("access-log", &settings.server.access_log, "Log a line for each request");
  group.add("access-log-query", "", &settings.server.access_log_query,
            on_off_or_names(settings.server.access_log_query_values),
            "Log each request's query: its names, or with on its values too, or with off nothing");
  group.add("slow-request", "DURATION", &settings.server.slow_request, duration_or_off(),
            "Log where the time went for each request that takes longer");
  group.add_switch("server-timing", &settings.server.server_timing,
                   "Add a Server-Timing header that says where each request's time went");
  group.add("otlp-endpoint", "URL", &settings.otlp_endpoint, trimmed_text().checked(check_endpoint),
            "Post OpenTelemetry spans to URL/v1/traces; if unset, OTEL_EXPORTER_OTLP_ENDPOINT");
  group.add("schedtrace", "DURATION", &settings.schedtrace, duration_or_off(),
            "Print scheduler statistics this often, like Go's GODEBUG=schedtrace");
}

}  // namespace

void declare(Registry& registry, Settings& settings) {
  declare_serving({registry, "Serving"}, settings);
  declare_scheduler({registry, "Scheduler"}, settings);
  declare_limits({registry, "Limits"}, settings);
  declare_timeouts({registry, "Timeouts"}, settings);
  declare_logging({registry, "Logging"}, settings);
}

std::vector<std::string> warnings_about(const Settings& settings) {
  std::vector<std::string> warnings;
  // In nginx, 0 means no limit.
  if (settings.server.max_body_size == 0U)
    warnings.emplace_back(
        "max_body_size is 0, so every request with a body gets 413; for no limit, write 'off'");
  if (settings.server.trust_forwarded_host && settings.server.trusted_proxies.empty())
    warnings.emplace_back("trust_forwarded_host has no effect without trusted_proxies");
  return warnings;
}

}  // namespace weft::config
