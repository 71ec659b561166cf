// A Redis client. Link weft::redis. Every call that waits parks its fiber, and obeys its context.
//
//   weft::redis::Client cache{"redis://:secret@cache:6379/0"};
//   cache.command("SET", "greeting", "hello", "EX", 60);
//   auto greeting = cache.command<std::optional<std::string>>("GET", "greeting");
//
// An argument is a string, bytes, a number, a time or an enum class. A vector or a set is one argument for
// each element, and a map or a struct two for each member, as HSET takes them. To store a
// struct as one value, use http::format_json.
//
// A reply becomes a Reply, or one of those types. Nil needs a std::optional. A map or a struct reads pairs,
// as HGETALL gives them.
#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/detail/reflect.h>
#include <weft/tenant.h>
#include <weft/time.h>

namespace weft::redis {

/// A command has failed, or its reply does not fit the type that was asked for.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kCommand,         ///< The server has refused the command, or its reply does not fit.
    kUnavailable,     ///< There was no connection, so nothing was sent.
    kOutcomeUnknown,  ///< The connection broke, and the command may have taken effect.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }
  /// The message's first word. For an error of the server it is the code, such as "WRONGTYPE".
  std::string_view code() const noexcept {
    const std::string_view message = what();
    return message.substr(0, message.find(' '));
  }

 private:
  Kind kind_;
};

/// A reply of any shape.
struct Reply {
  enum class Kind : std::uint8_t { kNil, kInteger, kText, kArray, kError };

  /// Throws Error if it does not fit, or is one of the errors in a transaction's replies.
  template <class T>
  T as() const {
    if constexpr (std::same_as<T, Reply>) {
      return *this;
    } else {
      T value{};
      store(detail::type_of<T>(), &value);
      return value;
    }
  }

  Kind kind = Kind::kNil;
  std::int64_t integer = 0;
  std::string text{};
  std::vector<Reply> elements{};

 private:
  void store(const detail::Type& type, void* value) const;
};

/// A command's name, as one word, and the line that runs it.
struct Command {
  template <std::convertible_to<std::string_view> Text>
  Command(const Text& its_name, std::source_location its_place = std::source_location::current()) noexcept
      : name(its_name), where(its_place) {}

  std::string_view name;
  std::source_location where;
};

struct Options {
  /// The most connections for blocking commands and transactions. All other commands share one more.
  std::size_t connections = 16;
  /// As in PoolOptions.
  Duration max_wait = std::chrono::seconds{5};
  Duration connect_timeout = std::chrono::seconds{5};
  /// How long the server may be silent before its connection counts as broken. It does not apply to blocking
  /// commands and subscriptions.
  Duration timeout = std::chrono::seconds{10};
  /// For a "rediss" URL, as in http::ClientOptions.
  std::string ca_file{};
  std::string tls_cert{};
  std::string tls_key{};
};

struct Message {
  std::string channel;
  std::string payload;
};

}  // namespace weft::redis

namespace weft::detail::resp {

class Executor {
 public:
  virtual ~Executor() = default;
  virtual redis::Reply run(const redis::Command& command, std::span<const Value> arguments) = 0;
};

class Subscribing;

}  // namespace weft::detail::resp

namespace weft::redis {

/// What a Client and a Transaction have in common.
class Commands {
 public:
  /// Waits for the reply. Throws Error, or Overloaded if the client's queue stays full. A command is never
  /// sent twice. One that is cancelled may still take effect.
  ///
  /// Commands that would change the connection for others, such as MULTI, SELECT and SUBSCRIBE, throw
  /// std::logic_error.
  template <class T = Reply, class... Arguments>
  T command(const Command& command, const Arguments&... arguments) const {
    Reply reply = executor_->run(command, pack(arguments...));
    if constexpr (std::same_as<T, Reply>) {
      return reply;
    } else if constexpr (!std::is_void_v<T>) {
      return reply.as<T>();
    }
  }

 protected:
  explicit Commands(std::shared_ptr<detail::resp::Executor> executor) noexcept
      : executor_(std::move(executor)) {}
  Commands(const Commands&) = default;
  Commands& operator=(const Commands&) = default;
  ~Commands() = default;

  template <class... Arguments>
  static std::array<detail::Value, sizeof...(Arguments)> pack(const Arguments&... arguments) noexcept {
    return {detail::value_of(arguments)...};
  }

  std::shared_ptr<detail::resp::Executor> executor_;
};

/// A connection for one fiber, during Client::transaction. `command` runs at once, and may be WATCH.
class Transaction : public Commands {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Adds a command to those that run between MULTI and EXEC.
  template <class... Arguments>
  void queue(const Command& command, const Arguments&... arguments) {
    add(command, pack(arguments...));
  }

 private:
  friend class Client;
  explicit Transaction(std::shared_ptr<detail::resp::Executor> executor) noexcept
      : Commands(std::move(executor)) {}
  void add(const Command& command, std::span<const detail::Value> arguments);
};

/// Receives what is published, on a connection of its own. For one fiber at a time.
class Subscription {
 public:
  Subscription(Subscription&& other) noexcept;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription();

  /// Waits for the next message. If the connection is lost it throws Error, since messages may have been
  /// missed, and the next call subscribes again.
  Message receive();

 private:
  friend class Client;
  explicit Subscription(std::unique_ptr<detail::resp::Subscribing> subscribing) noexcept;

  std::unique_ptr<detail::resp::Subscribing> subscribing_;
};

/// Connects when it is needed. Any fiber may use it, and copies refer to the same connections.
class Client : public Commands {
 public:
  /// `url` is "redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]", or "unix:PATH". Throws
  /// std::invalid_argument if it is malformed or null.
  explicit Client(std::string_view url, const Options& options = {});
  explicit Client(const char* url, const Options& options = {});

  /// Calls `fn`, and then runs what it has queued, all at once. Returns the replies, or nothing if a key that
  /// `fn` watched has changed. Redis does not roll back, so a reply may be an error while the others
  /// succeeded.
  std::optional<std::vector<Reply>> transaction(
      const std::function<void(Transaction&)>& fn,
      std::source_location where = std::source_location::current()) const;

  /// Returns the value at `key`, or else `load()`, which it keeps there as JSON for `lifetime`. An empty
  /// std::optional is not kept. If Redis fails, or has what does not fit the type, it calls `load` too.
  template <std::invocable Load>
  auto cached(std::string_view key, Duration lifetime, Load load,
              std::source_location where = std::source_location::current()) const {
    decltype(load()) value{};
    read_through(key, lifetime, detail::type_of<decltype(value)>(), &value, [&] { value = load(); }, where);
    return value;
  }

  /// These wait until the server has confirmed. A pattern is such as "news.*".
  [[nodiscard]] Subscription subscribe(const std::vector<std::string>& channels) const;
  [[nodiscard]] Subscription subscribe_to_patterns(const std::vector<std::string>& patterns) const;

 private:
  void read_through(std::string_view key, Duration lifetime, const detail::Type& type, void* value,
                    const std::function<void()>& load, std::source_location where) const;
};

}  // namespace weft::redis
