#include "server/otlp/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

#include <weft/log.h>

#include "server/message/syntax.h"
#include "server/message/target.h"

namespace weft::detail {
namespace {

std::string_view without_space(std::string_view text) noexcept {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// An empty variable counts as unset.
struct Variable {
  explicit Variable(std::string variable_name) : name(std::move(variable_name)) {
    if (const char* text = std::getenv(name.c_str())) value = without_space(text);  // NOLINT(*-mt-unsafe)
  }

  /// OTEL_EXPORTER_OTLP_TRACES_SUFFIX, or else OTEL_EXPORTER_OTLP_SUFFIX.
  static Variable of_exporter(const std::string& suffix) {
    const Variable specific{"OTEL_EXPORTER_OTLP_TRACES_" + suffix};
    return specific.value.empty() ? Variable{"OTEL_EXPORTER_OTLP_" + suffix} : specific;
  }

  bool is_unset_or(std::string_view word) const noexcept { return value.empty() || same_name(value, word); }

  // The value is not logged, since it may be a credential.
  void ignore(std::string_view reason) const {
    log::warn("ignoring a variable", {{"name", name}, {"reason", reason}});
  }

  double number(double otherwise, double least, double most) const {
    double parsed = 0;
    const auto [end, error] = std::from_chars(value.data(), end_of(value), parsed);
    if (error == std::errc{} && end == end_of(value) && parsed >= least && parsed <= most) return parsed;
    if (!value.empty()) ignore(fmt::format("expected a number from {} to {}", least, most));
    return otherwise;
  }

  Duration milliseconds(Duration otherwise) const {
    return scaled(1ms, number(to_milliseconds(otherwise), 1, 3'600'000));
  }

  /// Visits the members of "key=value,key=value", with their values percent-decoded.
  template <class Visit>
  void for_each_pair(Visit visit) const {
    for (std::string_view rest = value; !rest.empty();) {
      std::string_view member = without_space(take_until(rest, ','));
      if (member.empty()) continue;
      try {
        if (member.find('=') == std::string_view::npos) throw std::invalid_argument("expected KEY=VALUE");
        const std::string_view key = without_space(take_until(member, '='));
        std::string decoded;
        percent_decode(without_space(member), Plus::kItself, decoded);
        visit(key, decoded);
      } catch (const std::invalid_argument& error) {
        log::warn("ignoring a member of a variable", {{"name", name}, {"reason", error.what()}});
      }
    }
  }

  std::string name;
  std::string_view value;
};

/// A base that already names the path is a common slip, and no collector has the path twice.
std::string with_traces_path(std::string_view base) {
  constexpr std::string_view kPath = "/v1/traces";
  std::string_view start = base.substr(0, base.find_first_of("?#"));
  const std::string_view query = base.substr(start.size());
  start = start.substr(0, start.find_last_not_of('/') + 1);
  return fmt::format("{}{}{}", start, start.ends_with(kPath) ? "" : kPath, query);
}

// These variables may be meant for another library in the process, so none of them stops the server.
std::optional<std::string> url_from_environment() {
  const Variable endpoint = Variable::of_exporter("ENDPOINT");
  if (endpoint.value.empty()) return std::nullopt;
  if (const Variable exporters{"OTEL_TRACES_EXPORTER"};
      !exporters.value.empty() && !list_contains(exporters.value, "otlp")) {
    if (!same_name(exporters.value, "none"))
      endpoint.ignore(exporters.name + " lacks otlp, weft's only exporter");
    return std::nullopt;
  }
  if (const Variable protocol = Variable::of_exporter("PROTOCOL"); same_name(protocol.value, "grpc")) {
    endpoint.ignore(protocol.name + " is grpc, but weft exports only http/protobuf");
    return std::nullopt;
  }
  try {
    http::Client::check_url(endpoint.value);
  } catch (const std::invalid_argument& error) {
    endpoint.ignore(error.what());
    return std::nullopt;
  }
  return endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT" ? with_traces_path(endpoint.value)
                                                        : std::string{endpoint.value};
}

// Passing on no baggage is not worth a warning, since "tracecontext,baggage" is the specification's default.
void check_propagators() {
  const Variable propagators{"OTEL_PROPAGATORS"};
  bool is_met = propagators.value.empty() || list_contains(propagators.value, "tracecontext");
  for (std::string_view rest = propagators.value; is_met && !rest.empty();)
    is_met = list_contains("tracecontext,baggage", trim(take_until(rest, ',')));
  if (!is_met) propagators.ignore("weft always propagates tracecontext, and nothing else");
}

void check_unsupported_variables() {
  if (const Variable protocol = Variable::of_exporter("PROTOCOL"); !protocol.is_unset_or("http/protobuf"))
    protocol.ignore("weft exports only http/protobuf");
  for (const char* name :
       {"OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
        "OTEL_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
        "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"}) {
    if (const Variable limit{name}; !limit.value.empty()) limit.ignore("weft has a fixed limit");
  }
}

bool gzip_from_environment() {
  const Variable compression = Variable::of_exporter("COMPRESSION");
  if (same_name(compression.value, "gzip")) return true;
  if (!compression.is_unset_or("none")) compression.ignore("expected gzip or none");
  return false;
}

http::ClientOptions client_from_environment() {
  http::ClientOptions accepted;
  const auto accept = [&](const Variable& blamed, const http::ClientOptions& options) {
    try {
      const http::Client trial{options};
      accepted = options;
    } catch (const std::invalid_argument& error) {
      blamed.ignore(error.what());
    }
  };
  const Variable authorities = Variable::of_exporter("CERTIFICATE");
  const Variable certificate = Variable::of_exporter("CLIENT_CERTIFICATE");
  const Variable key = Variable::of_exporter("CLIENT_KEY");
  accept(authorities, {.ca_file = std::string{authorities.value}});
  accept(certificate.value.empty() ? key : certificate, {.ca_file = accepted.ca_file,
                                                         .tls_cert = std::string{certificate.value},
                                                         .tls_key = std::string{key.value}});
  return accepted;
}

SpanSampler sampler_from_environment() {
  constexpr std::string_view kParentBased = "parentbased_";
  const Variable sampler{"OTEL_TRACES_SAMPLER"};
  const bool follows_parent = same_name(sampler.value.substr(0, kParentBased.size()), kParentBased);
  const std::string_view root = sampler.value.substr(follows_parent ? kParentBased.size() : 0);
  if (same_name(root, "always_on")) return {1, follows_parent};
  if (same_name(root, "always_off")) return {0, follows_parent};
  if (same_name(root, "traceidratio"))
    return {Variable{"OTEL_TRACES_SAMPLER_ARG"}.number(1, 0, 1), follows_parent};
  if (!sampler.value.empty())
    sampler.ignore("expected always_on, always_off or traceidratio, each with or without parentbased_");
  return {};
}

}  // namespace

std::optional<OtlpSettings> OtlpSettings::from_environment(std::string_view endpoint,
                                                           std::string_view program,
                                                           std::string_view version) {
  check_propagators();
  if (same_name(Variable{"OTEL_SDK_DISABLED"}.value, "true")) return std::nullopt;
  const std::optional<std::string> url =
      endpoint.empty() ? url_from_environment() : with_traces_path(endpoint);
  if (!url) return std::nullopt;
  check_unsupported_variables();

  OtlpSettings settings{.url = *url, .sampler = sampler_from_environment()};
  settings.delay = Variable{"OTEL_BSP_SCHEDULE_DELAY"}.milliseconds(settings.delay);
  settings.timeout = Variable::of_exporter("TIMEOUT").milliseconds(settings.timeout);
  settings.uses_gzip = gzip_from_environment();
  settings.client = client_from_environment();
  Variable::of_exporter("HEADERS").for_each_pair(
      [&](std::string_view name, std::string_view value) { settings.headers.set(name, value); });
  settings.headers.set("Content-Type", "application/x-protobuf");
  if (settings.uses_gzip) settings.headers.set("Content-Encoding", "gzip");

  SpanRecord& resource = settings.resource;
  resource.set_text("service.name", program);
  if (!version.empty()) resource.set_text("service.version", version);
  resource.set_text("telemetry.sdk.name", "weft");
  resource.set_text("telemetry.sdk.language", "cpp");
  Variable{"OTEL_RESOURCE_ATTRIBUTES"}.for_each_pair(
      [&](std::string_view key, std::string_view value) { resource.set_text(key, value); });
  if (const Variable name{"OTEL_SERVICE_NAME"}; !name.value.empty())
    resource.set_text("service.name", name.value);
  return settings;
}

}  // namespace weft::detail
