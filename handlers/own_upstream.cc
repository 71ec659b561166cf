#include "handlers/own_upstream.h"

#include <weft/http/client.h>

namespace weft::handlers {

void OwnUpstream::sleep(std::chrono::milliseconds duration) const {
  // It outwaits the longest sleep. It keeps connections only briefly, so the gauges soon show what is left.
  // It calls only this very process, by an address that the certificate need not have.
  static http::Client client{{.max_connections_per_host = 4096,
                              .progress_timeout = std::chrono::minutes{11},
                              .idle_timeout = std::chrono::seconds{1},
                              .verify_certificates = false,
                              .proxy_from_environment = false}};
  try {
    auto answer = client.get(origin_ + "/demo/sleep?ms=" + std::to_string(duration.count()));
    answer.body();  // Reading to the end frees the connection for the next call.
    if (answer.status() != 200)
      throw http::Error{502, "An upstream call got " + std::to_string(answer.status()) + "."};
  } catch (const http::ClientError& error) {
    throw http::Error{502, error.what()};
  }
}

}  // namespace weft::handlers
