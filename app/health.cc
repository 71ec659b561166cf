#include "app/health.h"

#include <array>
#include <chrono>
#include <stdexcept>

#include <weft/net.h>
#include <weft/runtime.h>

#include "config/text.h"
#include "server/admin/readiness.h"

namespace weft::app {
namespace {

constexpr std::chrono::seconds kTimeout{3};
constexpr std::size_t kLongestAnswer = std::size_t{16} * 1024;

/// Where to reach a local listener, which may have been given every address.
std::string reachable(const std::string& listen) {
  if (listen.starts_with("unix:")) return listen;
  if (listen.starts_with("fd:")) {
    throw std::runtime_error("admin_listen is " + listen +
                             ", which only the server holds: pass that socket's address as --admin-listen");
  }
  const std::size_t colon = listen.rfind(':');
  const std::string host = listen.substr(0, colon);
  if (host.empty() || host == "0.0.0.0") return "127.0.0.1" + listen.substr(colon);
  return host == "[::]" ? "[::1]" + listen.substr(colon) : listen;
}

/// It speaks HTTP/1.0, so the answer has no chunks and ends with the connection.
std::string ask(const std::string& address) {
  try {
    const Timeout limit{kTimeout};
    net::Stream stream = net::dial(address);
    stream.write("GET /readyz HTTP/1.0\r\nHost: localhost\r\n\r\n");
    std::string answer;
    std::array<char, 1024> buffer{};
    while (answer.size() < kLongestAnswer) {
      const std::size_t size = stream.read(buffer);
      if (size == 0) break;
      answer.append(buffer.data(), size);
    }
    return answer;
  } catch (const Cancelled&) {
    throw std::runtime_error("no answer from " + address + " within " + std::to_string(kTimeout.count()) +
                             "s");
  }
}

}  // namespace

void require_ready(const std::string& admin_listen) {
  const std::string address = reachable(admin_listen);
  const std::string answer = run({.procs = 1, .pacing = false}, [&] { return ask(address); });

  const std::size_t head_end = answer.find("\r\n\r\n");
  if (!answer.starts_with("HTTP/1.") || head_end == std::string::npos) {
    throw std::runtime_error(address + " did not answer in HTTP");
  }
  if (answer.compare(answer.find(' ') + 1, 4, "200 ") == 0) return;
  throw std::runtime_error("not ready: " +
                           std::string{config::trim(std::string_view{answer}.substr(head_end))});
}

bool is_shutting_down(const std::string& admin_listen) {
  try {
    return ask(reachable(admin_listen)).ends_with(detail::Readiness::kShuttingDown);
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace weft::app
