// A PostgreSQL client. Link weft::postgres. Every call that waits parks its fiber, and obeys its context.
//
//   struct User { std::int64_t id; std::string name; std::optional<std::string> email; };
//   weft::postgres::Database db{"postgresql://app@db/shop"};
//   std::optional<User> user = db.query_one<User>("select id, name, email from users where id = $1", id);
//
// A row is one value, or a struct with no constructor whose fields are matched to columns by name.
//
//   bool, integers, float, double   boolean and numbers. A numeric is exact only as a std::string
//   std::string                     text, and any other type in its text form, such as uuid, json and numeric
//   std::vector<std::byte>          bytea, which a std::string also takes
//   a system_clock time point       timestamptz, or a timestamp in UTC
//   sys_days, year_month_day        date
//   an enum class                   an enum or a text, by the enumerator's name
//   std::optional, std::nullopt     NULL
//   std::vector, std::set           an array
//   a struct, a map, lists of them  json or jsonb, as a typed route has them. Any list reads a JSON array
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/function.h>
#include <weft/detail/reflect.h>
#include <weft/tenant.h>
#include <weft/time.h>

namespace weft::postgres {

/// A statement has failed, or its result does not fit the row's type.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kStatement,       ///< The server has refused the statement, or its result does not fit.
    kUnavailable,     ///< There was no connection, or it broke. Nothing has changed in the database.
    kOutcomeUnknown,  ///< The connection broke, and the statement or the commit may have taken effect.
  };

  Error(Kind kind, std::string sqlstate, const std::string& message, std::string constraint = {})
      : std::runtime_error(message),
        kind_(kind),
        sqlstate_(std::move(sqlstate)),
        constraint_(std::move(constraint)) {}

  Kind kind() const noexcept { return kind_; }
  /// Five characters, such as "23505" for a duplicate key. Errors of the client have the nearest code too.
  const std::string& sqlstate() const noexcept { return sqlstate_; }
  /// The name of the constraint that was violated, or empty.
  const std::string& constraint() const noexcept { return constraint_; }

 private:
  Kind kind_;
  std::string sqlstate_;
  std::string constraint_;
};

/// A statement's text, and the line that runs it. Pass values as parameters, $1 and so on: never add them to
/// the text.
struct Sql {
  template <std::convertible_to<std::string_view> Text>
  Sql(const Text& its_text, std::source_location its_place = std::source_location::current()) noexcept
      : text(its_text), where(its_place) {}

  std::string_view text;
  std::source_location where;
};

struct Options {
  /// The most sessions that the database gets from this pool, besides those of `listen`.
  std::size_t connections = 16;
  /// As in PoolOptions.
  Duration max_wait = std::chrono::seconds{5};
};

enum class Isolation : std::uint8_t { kDefault, kReadCommitted, kRepeatableRead, kSerializable };

struct TransactionOptions {
  Isolation isolation = Isolation::kDefault;
  bool read_only = false;
};

struct Notification {
  std::string channel;
  std::string payload;
};

class Transaction;

}  // namespace weft::postgres

namespace weft::detail::pg {

/// Where rows go: a list, an optional for at most one, or nowhere.
struct Rows {
  TypeOf type = nullptr;
  void* container = nullptr;
};

class Cursor {
 public:
  virtual ~Cursor() = default;
  /// Adds the next row, if there is one.
  virtual void next(Rows rows) = 0;
};

class Executor {
 public:
  virtual ~Executor() = default;
  virtual std::uint64_t run(const postgres::Sql& sql, std::span<const Value> values, Rows rows) = 0;
  virtual std::unique_ptr<Cursor> open(const postgres::Sql& sql, std::span<const Value> values) = 0;
};

class Listening;

}  // namespace weft::detail::pg

namespace weft::postgres {

/// Rows that are read as the loop goes, for one pass. It holds a connection until it ends or is destroyed.
template <class Row>
class RowStream {
 public:
  class Iterator {
   public:
    Row& operator*() const noexcept { return *rows_->row_; }  // NOLINT(bugprone-unchecked-optional-access)
    /// Waits, and throws as a query does.
    Iterator& operator++() {
      rows_->row_.reset();
      rows_->cursor_->next({detail::type_of<std::optional<Row>>, &rows_->row_});
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return !rows_->row_; }

   private:
    friend RowStream;
    explicit Iterator(RowStream& rows) noexcept : rows_(&rows) {}

    RowStream* rows_;
  };

  explicit RowStream(std::unique_ptr<detail::pg::Cursor> cursor) noexcept : cursor_(std::move(cursor)) {}

  Iterator begin() { return ++Iterator{*this}; }
  static std::default_sentinel_t end() noexcept { return {}; }

 private:
  std::unique_ptr<detail::pg::Cursor> cursor_;
  std::optional<Row> row_;
};

/// What a Database and a Transaction have in common.
///
/// Each call waits, and throws Error, or Overloaded if no connection comes free. When the caller's context
/// ends, the call throws Cancelled at once and the statement is cancelled at the server. A statement that was
/// just finishing may still take effect.
///
/// Statements that would leave state in a session, such as BEGIN and SET, throw std::logic_error outside a
/// transaction. A session's settings and advisory locks end with the statement, or with its transaction.
class Queries {
 public:
  /// All the rows.
  template <class Row, class... Values>
  std::vector<Row> query(const Sql& sql, const Values&... values) const {
    std::vector<Row> rows;
    executor_->run(sql, pack(values...), {detail::type_of<std::vector<Row>>, &rows});
    return rows;
  }

  /// The only row, or nothing if there is none. More than one is an Error.
  template <class Row, class... Values>
  std::optional<Row> query_one(const Sql& sql, const Values&... values) const {
    std::optional<Row> row;
    executor_->run(sql, pack(values...), {detail::type_of<std::optional<Row>>, &row});
    return row;
  }

  /// Returns how many rows it has changed or found. Without parameters, the text may be several statements.
  template <class... Values>
  std::uint64_t execute(const Sql& sql, const Values&... values) const {
    return executor_->run(sql, pack(values...), {});
  }

  /// For a result of any size: `for (const Row& row : db.stream<Row>("select ..."))`. Leaving the loop early
  /// cancels the statement, except in a transaction, whose next statement first skips the rest.
  template <class Row, class... Values>
  [[nodiscard]] RowStream<Row> stream(const Sql& sql, const Values&... values) const {
    return RowStream<Row>{executor_->open(sql, pack(values...))};
  }

 protected:
  explicit Queries(std::shared_ptr<detail::pg::Executor> executor) noexcept
      : executor_(std::move(executor)) {}
  Queries(const Queries&) = default;
  Queries& operator=(const Queries&) = default;
  ~Queries() = default;

  std::shared_ptr<detail::pg::Executor> executor_;

 private:
  template <class... Values>
  static std::array<detail::Value, sizeof...(Values)> pack(const Values&... values) noexcept {
    return {detail::value_of(values)...};
  }
};

/// One transaction, for one fiber at a time. After Database::transaction has returned, calls throw
/// std::logic_error.
class Transaction : public Queries {
 private:
  friend class Database;
  explicit Transaction(std::shared_ptr<detail::pg::Executor> executor) noexcept
      : Queries(std::move(executor)) {}
};

/// Receives the NOTIFYs of a channel, on a connection of its own. For one fiber at a time.
class Listener {
 public:
  Listener(Listener&& other) noexcept;
  Listener& operator=(Listener&& other) noexcept;
  ~Listener();

  /// Waits for the next one. If the connection is lost it throws Error, since notifications may have been
  /// missed, and the next call connects again.
  Notification receive(std::source_location where = std::source_location::current());

 private:
  friend class Database;
  explicit Listener(std::unique_ptr<detail::pg::Listening> listening) noexcept;

  std::unique_ptr<detail::pg::Listening> listening_;
};

/// A pool of connections, which are made when they are needed. Any fiber may use it, and copies refer to the
/// same pool.
class Database : public Queries {
 public:
  /// `url` is any connection string of libpq, and the PG* variables fill in the rest. Of several hosts, each
  /// gets `connect_timeout`, by default 5 s. Throws std::invalid_argument if the string is malformed or null.
  explicit Database(std::string_view url, const Options& options = {});
  explicit Database(const char* url, const Options& options = {});

  /// Calls `fn(transaction)`, commits, and returns its result. If `fn` throws, it rolls back. Once the commit
  /// has been sent, cancellation no longer interrupts it.
  template <std::invocable<Transaction&> Fn>
  auto transaction(const TransactionOptions& options, Fn fn,
                   std::source_location where = std::source_location::current()) const {
    std::optional<Transaction> own;
    const auto call = [&] { return fn(*own); };
    detail::Result<detail::ResultOf<decltype(call)>> result;
    transact(options, own, [&] { result.store(call); }, where);
    return result.take();
  }
  template <std::invocable<Transaction&> Fn>
  auto transaction(Fn fn, std::source_location where = std::source_location::current()) const {
    return transaction({}, std::move(fn), where);
  }

  /// Waits until it is listening. The name is taken as it is, as by pg_notify().
  [[nodiscard]] Listener listen(std::string_view channel,
                                std::source_location where = std::source_location::current()) const;

 private:
  void transact(const TransactionOptions& options, std::optional<Transaction>& transaction,
                detail::FunctionRef body, std::source_location where) const;
};

}  // namespace weft::postgres
