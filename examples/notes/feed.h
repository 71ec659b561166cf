#pragma once

#include <atomic>

#include <weft/http.h>
#include <weft/postgres.h>

namespace notes {

/// Passes the changes that the database announces on to clients, as server-sent events.
class Feed {
 public:
  /// Listens, and reconnects, until its context ends. Changes are missed while it is not listening.
  void follow(const weft::postgres::Database& db);
  bool is_listening() const noexcept { return listening_; }

  /// Streams to one client, until the client disconnects or the server shuts down.
  void serve(weft::http::Request& request, weft::http::Response& response) const;

 private:
  weft::http::Broadcast changes_;
  std::atomic<bool> listening_{false};
};

}  // namespace notes
