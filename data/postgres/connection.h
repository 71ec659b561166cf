#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/call/observed_call.h"
#include "data/postgres/hosts.h"
#include "data/postgres/statement.h"
#include "data/postgres/values.h"
#include "runtime/ext/socket.h"

namespace weft::detail::pg {

/// What a Connection throws once it has closed itself. Only its caller knows what that means for the data.
struct ConnectionLost {
  std::string reason;
};

/// The results up to one Sync.
struct Batch {
  /// Throws the server's Error, if there is one.
  void check() const;
  std::string_view sqlstate() const noexcept;

  Result last;
  Result before_last;
  /// The first, after which the server has skipped the rest.
  Result error;
};

/// One session, in libpq's pipeline mode. For one fiber at a time.
///
/// A caller queues statements, ends each batch with sync(), and then takes the batches in order. If it is
/// cancelled in between, tidy() brings the session back to its first state.
class Connection {
 public:
  Connection(std::shared_ptr<Hosts> hosts, DatabaseMetrics& metrics) noexcept
      : hosts_(std::move(hosts)), metrics_(metrics) {}

  /// Connects, unless it is open and seems alive. Throws Error.
  void open();
  void close() noexcept;
  bool is_open() const noexcept { return handle_ != nullptr; }
  /// Each transaction may then have another session, so nothing can be prepared or shared.
  bool is_behind_pooler() const noexcept { return is_behind_pooler_; }
  /// How long the quickest statement may take.
  Duration round_trip() const noexcept { return round_trip_; }
  PGconn* handle() const noexcept { return handle_.get(); }
  Socket& socket() noexcept { return socket_; }

  // --- These only queue. ---

  /// Prepares it too, if that is worthwhile. True if it has been prepared just now.
  bool send(Statement& statement, const Parameters& parameters);
  void send_unprepared(const char* text, const Parameters* parameters = nullptr);
  /// Its result is the text's description.
  void send_description(const char* text);
  /// For a statement that was just prepared, or should have been, in a batch that failed.
  void forget(const Statement& statement) noexcept { prepared_.erase(statement.id); }

  // --- These never wait. ---

  void sync();
  /// False while output is left.
  bool try_flush();
  /// Reads what has arrived, if anything has.
  bool try_read();
  /// Nothing if more input is needed, and null at the end of a batch.
  std::optional<Result> try_next();
  /// Adds to `batch`. True once that is complete.
  bool try_complete(Batch& batch);

  // --- These wait. ---

  /// False at the deadline.
  bool await_input(TimePoint deadline = kNever);
  Result await_next();
  Batch await_batch();
  /// sync(), and then await_batch().
  Batch finish();
  /// Several statements, without parameters. Nothing else may be pending.
  Batch run_script(const char* text);
  Batch commit();

  bool has_pending_batch() const noexcept { return pending_ > 0; }
  bool is_in_transaction() const noexcept { return PQtransactionStatus(handle()) != PQTRANS_IDLE; }
  bool needs_tidying() const noexcept {
    return is_open() && (pending_ > 0 || has_changed_session || is_in_transaction());
  }
  /// Cancels what is pending, rolls back, and resets the session. With many unread rows it closes the
  /// connection instead.
  void tidy();

  /// The caller's line, for reports on waits.
  std::source_location where;
  bool has_changed_session = false;

 private:
  void greet();
  void check(int has_succeeded);
  [[noreturn]] void lose();
  void unpack(const Parameters* parameters);
  void cancel();

  const std::shared_ptr<Hosts> hosts_;
  DatabaseMetrics& metrics_;
  Handle handle_;
  Socket socket_;  // On a copy of libpq's descriptor, so that it stays in the poller between waits.
  bool is_behind_pooler_ = false;
  Duration round_trip_{};
  std::string reset_;  // The script that tidy() runs.
  int pending_ = 0;
  bool may_have_more_input_ = false;  // The last read may have left some in the kernel.
  std::string last_error_;

  std::unordered_map<std::uint64_t, std::string> prepared_;  // Names, by Statement::id.
  std::uint64_t names_used_ = 0;

  // For libpq's calls.
  std::vector<const char*> values_;
  std::vector<int> sizes_;
  std::vector<int> formats_;
  std::vector<Oid> types_;
};

/// A connection from a pool. It goes back in its first state, or closed.
class Borrowed {
 public:
  /// Waits for a connection, and opens it.
  Borrowed(const Pool<Connection>& pool, DatabaseMetrics& metrics, std::string_view summary,
           std::source_location where);
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed();

  Connection& operator*() const noexcept { return *lease_; }
  Connection* operator->() const noexcept { return &*lease_; }

 private:
  Pool<Connection>::Lease lease_;
};

}  // namespace weft::detail::pg
