#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <memory>
#include <source_location>

#include "data/redis/connection.h"
#include "runtime/ext/permits.h"
#include "runtime/ext/wakeup.h"

namespace weft::detail::resp {

/// Runs many callers' commands over one connection. All that have been queued go out in one write, and the
/// replies come in the same order. A daemon does both, and lives only while any are under way. Thread-safe.
class SharedConnection : public std::enable_shared_from_this<SharedConnection> {
 public:
  explicit SharedConnection(std::shared_ptr<Server> server) noexcept : server_(std::move(server)) {}

  /// Waits, and throws as Commands::command does. It returns an error of the server as a reply.
  redis::Reply run(std::string bytes, std::source_location where);

 private:
  // It bounds what a silent server makes the client hold.
  static constexpr std::size_t kMaxCalls = 4096;

  struct Call {
    std::string bytes;
    Permits::Permit permit;
    redis::Reply reply{};
    std::exception_ptr failure{};
    std::atomic<bool> is_abandoned{false};
    std::atomic<bool> is_done{false};
    Wakeup done{};
  };
  using Calls = std::deque<std::shared_ptr<Call>>;

  void start_driver();
  void drive() noexcept;
  void serve();
  void send_queued();
  void fail_unsent() noexcept;
  static void finish_first(Calls& calls, std::exception_ptr failure = {}) noexcept;

  const std::shared_ptr<Server> server_;
  Permits permits_{kMaxCalls};

  Mutex mutex_;  // Guards the next two.
  Calls queued_;
  bool has_driver_ = false;
  std::atomic<bool> has_queued_{false};
  Wakeup driver_;

  // The driver's own.
  std::optional<Connection> connection_;
  Calls taken_;
  Calls sent_;
  std::string output_;
};

}  // namespace weft::detail::resp
