#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>

#include <weft/time.h>

namespace weft::detail::pg {

struct FinishConnection {
  void operator()(PGconn* connection) const noexcept { PQfinish(connection); }
};
using Handle = std::unique_ptr<PGconn, FinishConnection>;

/// Where a database is, and how to connect to it. Thread-safe.
///
/// Without blocking, libpq can neither resolve a name nor give up on a silent host. So it is given one
/// address at a time.
class Hosts {
 public:
  /// Throws std::invalid_argument. No message quotes the URL, which may have a password.
  explicit Hosts(std::string_view url);

  /// For metrics and messages: the first host and its port.
  const std::string& name() const noexcept { return name_; }

  /// Waits. Throws Error.
  Handle connect(std::source_location where);

 private:
  using Settings = std::map<std::string, std::string>;

  struct Host {
    explicit Host(Settings its_settings) : settings(std::move(its_settings)) {}

    const Settings settings;
    std::atomic<TimePoint> silent_at{TimePoint::min()};
  };

  Handle try_host(Host& host, const std::string& wanted_role, std::string& failures,
                  std::source_location where) const;

  std::deque<Host> hosts_;
  std::string name_;
  std::string role_;
  Duration timeout_{};
};

}  // namespace weft::detail::pg
