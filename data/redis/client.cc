#include <stdexcept>

#include "data/redis/shared_connection.h"

namespace weft::detail::resp {
namespace {

using Needs = Request::Needs;

/// A connection from the pool. Unless it is marked as clean, it is closed: that is also how a blocking
/// command is cancelled.
class OwnConnection {
 public:
  OwnConnection(const Pool<Connection>& pool, DatabaseMetrics& metrics, std::string_view name,
                std::source_location where) {
    while (!lease_.emplace(acquire_observed(pool, metrics, name, where))->is_quiet()) lease_->discard();
  }
  OwnConnection(const OwnConnection&) = delete;
  OwnConnection& operator=(const OwnConnection&) = delete;
  ~OwnConnection() {
    if (is_out_of_step_ || is_watching) lease_->discard();
  }

  /// Sends `count` commands, and returns the first error, or else the last reply.
  redis::Reply exchange(std::string_view bytes, std::size_t count, bool may_block) try {
    if (std::exchange(is_out_of_step_, true))
      throw redis::Error{redis::Error::Kind::kUnavailable,
                         "an earlier command of the transaction was interrupted"};
    Connection& connection = **lease_;
    connection.send(bytes);
    connection.expect_silence(may_block);
    redis::Reply result;
    for (; count > 0; --count) {
      if (redis::Reply reply = connection.await_reply(); result.kind != redis::Reply::Kind::kError)
        result = std::move(reply);
    }
    connection.expect_silence(false);
    is_out_of_step_ = false;
    return result;
  } catch (const CallFailure& failure) {
    throw_outcome_unknown(failure);
  }

  bool is_watching = false;

 private:
  std::optional<Pool<Connection>::Lease> lease_;
  bool is_out_of_step_ = false;
};

class ClientState final : public Executor {
 public:
  ClientState(std::string_view url, const redis::Options& options)
      : server(std::make_shared<Server>(url, options)),
        pool([server = server] { return std::make_unique<Connection>(*server); },
             {options.connections, options.max_wait}),
        shared_(std::make_shared<SharedConnection>(server)) {}

  redis::Reply run(const redis::Command& command, std::span<const Value> arguments) override {
    Request request{command.name, arguments};
    request.check(Needs::kOwnConnection);
    return ObservedCall{*server->metrics, request.name}.run([&] {
      if (request.needs == Needs::kAnyConnection)
        return checked(shared_->run(std::move(request.bytes), command.where));
      return checked(OwnConnection{pool, *server->metrics, request.name, command.where}.exchange(
          request.bytes, 1, true));
    });
  }

  const std::shared_ptr<Server> server;
  const Pool<Connection> pool;

 private:
  const std::shared_ptr<SharedConnection> shared_;
};

class TransactionState final : public Executor {
 public:
  TransactionState(const Pool<Connection>& pool, DatabaseMetrics& metrics, std::source_location where)
      : metrics_(metrics), connection_(pool, metrics, "EXEC", where) {}

  redis::Reply run(const redis::Command& command, std::span<const Value> arguments) override {
    const Request request{command.name, arguments};
    request.check(Needs::kTransaction);
    connection_.is_watching |= request.name == "WATCH";
    const bool may_block = request.needs == Needs::kOwnConnection || request.name.starts_with("WAIT");
    return ObservedCall{metrics_, request.name}.run(
        [&] { return checked(connection_.exchange(request.bytes, 1, may_block)); });
  }

  void add(const Request& request) {
    request.check(Needs::kOwnConnection);
    queued_ += request.bytes;
    ++count_;
  }

  redis::Reply commit() {
    return ObservedCall{metrics_, "EXEC"}.run([&] {
      redis::Reply reply = connection_.exchange(queued_ + make_request("EXEC").bytes, count_ + 1, false);
      connection_.is_watching = false;
      return checked(std::move(reply));
    });
  }

 private:
  DatabaseMetrics& metrics_;
  OwnConnection connection_;
  std::string queued_ = make_request("MULTI").bytes;
  std::size_t count_ = 1;
};
}  // namespace

class Subscribing {
 public:
  Subscribing(std::shared_ptr<Server> server, std::string_view command, const std::vector<std::string>& names)
      : server_(std::move(server)), request_(make_request(command, names)) {
    begin();
  }

  redis::Message receive() try {
    const WaitingFor waiting{Phase::kRedis, request_.name};
    throw_if_cancelled();
    for (begin();;) {
      std::vector<redis::Reply> parts = connection_->await_reply().elements;
      if (parts.size() >= 3 && parts.front().text.ends_with("message"))
        return {std::move(parts[parts.size() - 2].text), std::move(parts.back().text)};
    }
  } catch (const CallFailure& failure) {
    connection_.reset();
    throw_lost(failure);
  }

 private:
  // The server handles all the names at once, so the first confirmation is enough.
  void begin() try {
    if (connection_) return;
    connection_.emplace(*server_).send(request_.bytes);
    checked(connection_->await_reply());
    connection_->expect_silence(true);
  } catch (const CallFailure& failure) {
    connection_.reset();
    throw_lost(failure);
  } catch (...) {
    connection_.reset();
    throw;
  }

  [[noreturn]] static void throw_lost(const CallFailure& failure) {
    throw redis::Error{redis::Error::Kind::kUnavailable,
                       "the connection to Redis broke, so messages may be missed: " + failure.reason};
  }

  const std::shared_ptr<Server> server_;
  const Request request_;
  std::optional<Connection> connection_;
};

}  // namespace weft::detail::resp

namespace weft::redis {

using detail::resp::ClientState;

Client::Client(std::string_view url, const Options& options)
    : Commands(std::make_shared<ClientState>(url, options)) {}

Client::Client(const char* url, const Options& options)
    : Client(url ? std::string_view{url}
                 : throw std::invalid_argument("Redis' URL is null: is its variable set?"),
             options) {}

std::optional<std::vector<Reply>> Client::transaction(const std::function<void(Transaction&)>& fn,
                                                      std::source_location where) const {
  const auto& client = static_cast<const ClientState&>(*executor_);
  const auto state =
      std::make_shared<detail::resp::TransactionState>(client.pool, *client.server->metrics, where);
  Transaction transaction{state};
  fn(transaction);
  Reply reply = state->commit();
  return reply.kind == Reply::Kind::kNil ? std::nullopt : std::optional{std::move(reply.elements)};
}

void Transaction::add(const Command& command, std::span<const detail::Value> arguments) {
  static_cast<detail::resp::TransactionState&>(*executor_).add({command.name, arguments});
}

Subscription Client::subscribe(const std::vector<std::string>& channels) const {
  return Subscription{std::make_unique<detail::resp::Subscribing>(
      static_cast<ClientState&>(*executor_).server, "SUBSCRIBE", channels)};
}

Subscription Client::subscribe_to_patterns(const std::vector<std::string>& patterns) const {
  return Subscription{std::make_unique<detail::resp::Subscribing>(
      static_cast<ClientState&>(*executor_).server, "PSUBSCRIBE", patterns)};
}

Subscription::Subscription(std::unique_ptr<detail::resp::Subscribing> subscribing) noexcept
    : subscribing_(std::move(subscribing)) {}
Subscription::Subscription(Subscription&& other) noexcept = default;
Subscription& Subscription::operator=(Subscription&& other) noexcept = default;
Subscription::~Subscription() = default;

Message Subscription::receive() { return subscribing_->receive(); }

}  // namespace weft::redis
