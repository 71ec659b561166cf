#include "server/otlp/collector.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <ctime>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include <fmt/core.h>

#include "server/compression/encoder.h"
#include "server/message/date_parser.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr std::size_t kLongestComplaint = 1024;
// So that one wrong answer cannot end tracing for good.
constexpr std::chrono::seconds kLongestRetryAfter = 1h;

std::string gzipped_message(std::string_view message) {
  struct Output final : BodySink {
    void write(std::string_view part) override { bytes += part; }
    void flush(bool /*is_last*/) override {}
    std::string bytes;
  } output;
  const auto encoder = make_encoder("gzip", kMaxWindowBits, output);
  encoder->write(message);
  encoder->flush(true);
  return std::move(output.bytes);
}

/// Retry-After is a number of seconds or a date.
Duration pause_asked_by(const http::ClientResponse& response) {
  const std::string_view value = response.header("Retry-After").value_or("");
  const std::time_t time = std::time(nullptr);
  std::time_t seconds = parse_http_date(value, time).value_or(time) - time;
  std::from_chars(value.data(), end_of(value), seconds);
  return std::clamp<std::chrono::seconds>(std::chrono::seconds{seconds}, 0s, kLongestRetryAfter);
}

/// The body of a success is an ExportTraceServiceResponse, and that of a failure a google.rpc.Status. The
/// first holds an ExportTracePartialSuccess, whose message has the same field number as a Status's.
void read_explanation(std::string_view body, ExportResult& result) {
  enum : protozero::pbf_tag_type { kPartialSuccess = 1, kRejectedSpans = 1, kMessage = 2 };
  constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
  protozero::pbf_reader fields{body.data(), body.size()};
  if (result.kind == ExportResult::Kind::kAccepted) {
    if (!fields.next(kPartialSuccess, kBytes)) return;
    fields = fields.get_message();
    if (auto count = fields; count.next(kRejectedSpans, protozero::pbf_wire_type::varint))
      result.rejected = static_cast<std::uint64_t>(std::max<std::int64_t>(count.get_int64(), 0));
    if (result.rejected > 0) result.complaint = "the collector rejected some";
  }
  if (!fields.next(kMessage, kBytes)) return;
  const std::string message = fields.get_string().substr(0, kLongestComplaint);
  if (!message.empty()) result.complaint += (result.complaint.empty() ? "" : ": ") + message;
}

ExportResult result_of_status(const http::ClientResponse& response) {
  const int status = response.status();
  if (status < 300) return {};
  ExportResult result{.kind = ExportResult::Kind::kRefused,
                      .complaint = fmt::format("the collector answered {}", status)};
  if (status == 429 || (status >= 502 && status <= 504)) {
    result.kind = ExportResult::Kind::kTryAgain;
    result.retry_after = pause_asked_by(response);
  }
  return result;
}

}  // namespace

ExportResult post_to_collector(http::Client& client, const OtlpSettings& settings, std::string_view message) {
  // Once a status has come it stands, even if the body is lost or is not protobuf.
  std::optional<ExportResult> result;
  try {
    http::ClientResponse response =
        client.send({.method = "POST",
                     .url = settings.url,
                     .headers = settings.headers,
                     .body = settings.uses_gzip ? gzipped_message(message) : std::string{message},
                     .timeout = settings.timeout,
                     .idempotent = true});
    result = result_of_status(response);
    read_explanation(response.body(), *result);
  } catch (const http::ClientError& error) {
    if (!result) result = {.kind = ExportResult::Kind::kTryAgain, .complaint = error.what()};
  } catch (const protozero::exception&) {
    // The explanation is optional.
  }
  return std::move(*result);
}

}  // namespace weft::detail
