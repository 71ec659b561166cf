#include <stdexcept>

#include "data/postgres/database_state.h"

namespace weft::detail::pg {

class Listening {
 public:
  Listening(const DatabaseState& database, std::string_view channel)
      : connection_(database.hosts, database.metrics), channel_(channel) {
    // The server would cut a longer name short.
    if (channel.empty() || channel.size() > 63 || channel.find('\0') != std::string_view::npos)
      throw std::invalid_argument("a channel's name must have 1 to 63 bytes, and no NUL");
  }

  void begin(std::source_location where) try {
    connection_.where = where;
    if (connection_.is_open()) return;
    connection_.open();
    const std::unique_ptr<char, decltype(&PQfreemem)> name{
        PQescapeIdentifier(connection_.handle(), channel_.data(), channel_.size()), PQfreemem};
    if (!name) throw std::invalid_argument("a channel's name must be UTF-8");
    connection_.run_script((std::string{"LISTEN "} + name.get()).c_str()).check();
  } catch (const ConnectionLost& lost) {
    throw_unavailable(lost);
  } catch (...) {
    connection_.close();
    throw;
  }

  postgres::Notification receive(std::source_location where) try {
    const WaitingFor waiting{Phase::kPostgres, "LISTEN"};
    throw_if_cancelled();
    for (begin(where);; connection_.await_input()) {
      if (const std::unique_ptr<PGnotify, decltype(&PQfreemem)> next{PQnotifies(connection_.handle()),
                                                                     PQfreemem})
        return {next->relname, next->extra};
    }
  } catch (const ConnectionLost& lost) {
    throw postgres::Error{
        postgres::Error::Kind::kUnavailable, "08006",
        "the connection to PostgreSQL broke, so notifications may be missed: " + lost.reason};
  }

 private:
  Connection connection_;
  const std::string channel_;
};

}  // namespace weft::detail::pg

namespace weft::postgres {

Listener::Listener(std::unique_ptr<detail::pg::Listening> listening) noexcept
    : listening_(std::move(listening)) {}
Listener::Listener(Listener&& other) noexcept = default;
Listener& Listener::operator=(Listener&& other) noexcept = default;
Listener::~Listener() = default;

Notification Listener::receive(std::source_location where) { return listening_->receive(where); }

Listener Database::listen(std::string_view channel, std::source_location where) const {
  auto listening =
      std::make_unique<detail::pg::Listening>(static_cast<detail::pg::DatabaseState&>(*executor_), channel);
  listening->begin(where);
  return Listener{std::move(listening)};
}

}  // namespace weft::postgres
