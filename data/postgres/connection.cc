#include "data/postgres/connection.h"

#include <fcntl.h>
#include <openssl/ssl.h>

#include <array>
#include <stdexcept>
#include <system_error>
#include <thread>

#include <weft/channel.h>
#include <weft/log.h>

#include "runtime/ext/context.h"
#include "server/message/syntax.h"

namespace weft::detail::pg {
namespace {

// Each takes memory in the server.
constexpr std::uint64_t kMaxPrepared = 512;
// A cancel makes the server fork, so a statement first gets a moment to end by itself.
constexpr Duration kTimeToEnd = 5ms;
// The server ignores a cancel that comes before the statement has begun.
constexpr Duration kCancelInterval = 100ms;
// After this, a new session is the better way to a clean one.
constexpr Duration kTimeToTidy = 5s;
constexpr Duration kTimeToTidyInPlace = 100ms;
// An abandoned stream can leave megabytes of rows in socket buffers. Reconnecting is quicker than reading
// them.
constexpr int kMaxRowsToDrop = 10'000;
constexpr Duration kFlushInterval = 100ms;

// DISCARD ALL, except that prepared statements stay.
constexpr const char* kResetSession =
    "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; UNLISTEN *; DISCARD TEMP; "
    "SELECT pg_catalog.pg_advisory_unlock_all();";
constexpr const char* kSetDateStyle = "SET DateStyle = ISO;";

std::string field_of_error(const PGresult* error, int code) {
  const char* text = PQresultErrorField(error, code);
  return text ? text : "";
}

// Details are left out, since they quote the data. So does the message of a data exception.
std::string message_of(const PGresult* error) {
  std::string primary = field_of_error(error, PG_DIAG_MESSAGE_PRIMARY);
  const std::size_t quote = primary.find('"');
  if (quote != primary.npos && field_of_error(error, PG_DIAG_SQLSTATE).starts_with("22"))
    primary.replace(quote, primary.rfind('"') + 1 - quote, "(a value)");
  std::string_view whole = PQresultErrorMessage(error);
  return primary.empty() ? std::string{take_until(whole, '\n')} : primary;
}

// libpq may read only part of a TLS record, and the socket then says nothing of the rest.
bool has_decrypted_input(PGconn* handle) noexcept {
  const auto* tls = static_cast<const SSL*>(PQsslStruct(handle, "OpenSSL"));
  return tls && SSL_pending(tls) > 0;
}

}  // namespace

std::string_view Batch::sqlstate() const noexcept {
  const char* code = PQresultErrorField(error.get(), PG_DIAG_SQLSTATE);
  return code ? code : error ? "XX000" : "";
}

void Batch::check() const {
  if (!error) return;
  const std::string code{sqlstate()};
  throw postgres::Error{postgres::Error::Kind::kStatement, code,
                        message_of(error.get()) + " (SQLSTATE " + code + ")",
                        field_of_error(error.get(), PG_DIAG_CONSTRAINT_NAME)};
}

void Connection::open() {
  try {
    // An idle session is sent something only if the server ends it, or tells of a setting.
    while (is_open() && socket_.is_ready(Interest::kRead) && try_read()) PQisBusy(handle());
  } catch (const ConnectionLost&) {
    // It is replaced below.
  }
  if (is_open()) return;
  Handle handle = hosts_->connect(where);
  const int copy = fcntl(PQsocket(handle.get()), F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw std::system_error(last_error(), "cannot connect to PostgreSQL");
  socket_ = Socket{Descriptor{copy}};
  handle_ = std::move(handle);
  metrics_.connections.add();
  try {
    greet();
  } catch (const ConnectionLost& lost) {
    throw postgres::Error{postgres::Error::Kind::kUnavailable, "08001",
                          "cannot connect to PostgreSQL: " + lost.reason};
  } catch (...) {
    close();
    throw;
  }
}

// A pooler makes up the process id that it gives to its client.
void Connection::greet() {
  PQsetNoticeReceiver(
      handle(),
      [](void*, const PGresult* notice) noexcept {
        if (const char* text = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY))
          log::debug("a notice from PostgreSQL", {{"text", text}});
      },
      nullptr);
  check(int{PQsetnonblocking(handle(), 1) == 0});
  const char* style = PQparameterStatus(handle(), "DateStyle");
  const std::string settings = style && std::string_view{style}.starts_with("ISO") ? "" : kSetDateStyle;
  reset_ = kResetSession + settings;
  const TimePoint began = now();
  const Batch batch = run_script((settings + "SELECT pg_catalog.pg_backend_pid()").c_str());
  batch.check();
  round_trip_ = now() - began;
  is_behind_pooler_ = PQgetvalue(batch.last.get(), 0, 0) != std::to_string(PQbackendPID(handle()));
}

void Connection::close() noexcept {
  socket_.close();
  handle_.reset();
  prepared_.clear();
  pending_ = 0;
  has_changed_session = false;
  last_error_.clear();
}

void Connection::check(int has_succeeded) {
  if (has_succeeded == 0) lose();
}

void Connection::lose() {
  std::string_view message = last_error_.empty() ? PQerrorMessage(handle()) : last_error_.c_str();
  std::string reason{take_until(message, '\n')};
  close();
  throw ConnectionLost{std::move(reason)};
}

// --- Output ---

void Connection::unpack(const Parameters* parameters) {
  values_.clear();
  sizes_.clear();
  formats_.clear();
  types_.clear();
  if (!parameters) return;
  for (const char* next = parameters->bytes.data(); const Parameters::Slot& slot : parameters->slots) {
    values_.push_back(slot.size == Parameters::kNull ? nullptr : std::exchange(next, next + slot.size + 1));
    sizes_.push_back(slot.size);
    formats_.push_back(int{slot.is_bytea});
    types_.push_back(slot.is_bytea ? kBytea : 0);
  }
}

bool Connection::send(Statement& statement, const Parameters& parameters) {
  if (is_behind_pooler_ || statement.shape.kind > SqlShape::Kind::kWrite || !parameters.has_usual_types ||
      !(statement.has_run || statement.has_run.exchange(true))) {
    send_unprepared(statement.text.c_str(), &parameters);
    return false;
  }
  auto known = prepared_.find(statement.id);
  const bool is_new = known == prepared_.end();
  if (is_new && ++names_used_ % kMaxPrepared == 0) {
    prepared_.clear();
    send_unprepared("DEALLOCATE ALL");
  }
  unpack(&parameters);
  const auto count = static_cast<int>(values_.size());
  if (is_new) {
    known = prepared_.emplace(statement.id, "weft" + std::to_string(names_used_)).first;
    check(PQsendPrepare(handle(), known->second.c_str(), statement.text.c_str(), count, types_.data()));
  }
  check(PQsendQueryPrepared(handle(), known->second.c_str(), count, values_.data(), sizes_.data(),
                            formats_.data(), 0));
  return is_new;
}

void Connection::send_unprepared(const char* text, const Parameters* parameters) {
  unpack(parameters);
  check(PQsendQueryParams(handle(), text, static_cast<int>(values_.size()), types_.data(), values_.data(),
                          sizes_.data(), formats_.data(), 0));
}

void Connection::send_description(const char* text) {
  check(PQsendPrepare(handle(), "", text, 0, nullptr));
  check(PQsendDescribePrepared(handle(), ""));
}

void Connection::sync() {
  check(PQpipelineSync(handle()));
  ++pending_;
}

bool Connection::try_flush() {
  socket_.assume_unready(Interest::kWrite);
  const int left = PQflush(handle());
  check(int{left >= 0});
  return left == 0;
}

// --- Input ---

// libpq does not say whether its read has emptied the socket. So unless the poller has news, the kernel is
// asked.
bool Connection::try_read() {
  char byte = 0;
  if (!socket_.is_ready(Interest::kRead) && socket_.try_peek({&byte, 1}).would_block()) return false;
  socket_.assume_unready(Interest::kRead);
  do {
    check(PQconsumeInput(handle()));
  } while (has_decrypted_input(handle()));
  return true;
}

std::optional<Result> Connection::try_next() {
  const bool is_script = PQpipelineStatus(handle()) == PQ_PIPELINE_OFF;
  for (int nulls = 0; PQisBusy(handle()) == 0;) {
    Result result{PQgetResult(handle())};
    check(int{PQstatus(handle()) == CONNECTION_OK});
    const ExecStatusType status = PQresultStatus(result.get());
    if (result ? status == PGRES_PIPELINE_SYNC : is_script) {
      if (is_script) check(PQenterPipelineMode(handle()));
      --pending_;
      last_error_.clear();
      return Result{};
    }
    if (!result) {
      check(int{++nulls < 2});  // One follows each statement.
    } else if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) {
      close();
      throw std::logic_error(
          "COPY to or from the client is not supported: use stream, or pass arrays to unnest");
    } else {
      if (status == PGRES_FATAL_ERROR && last_error_.empty()) last_error_ = message_of(result.get());
      return result;
    }
  }
  return std::nullopt;
}

bool Connection::try_complete(Batch& batch) {
  while (std::optional<Result> result = try_next()) {
    if (!*result) return true;
    if (batch.error) continue;
    if (PQresultStatus(result->get()) == PGRES_FATAL_ERROR) {
      batch.error = std::move(*result);
    } else {
      batch.before_last = std::exchange(batch.last, std::move(*result));
    }
  }
  return false;
}

bool Connection::await_input(TimePoint deadline) {
  yield_if_slice_is_over();
  throw_if_cancelled();
  for (;;) {
    // A server that is not being read from may stop reading too. libpq reads whenever it cannot write.
    const bool is_flushed = try_flush();
    may_have_more_input_ = may_have_more_input_ && try_read();
    if (may_have_more_input_) return true;
    const TimePoint until = is_flushed ? deadline : std::min(deadline, now() + kFlushInterval);
    const int error =
        socket_.wait(is_flushed ? Interest::kRead : Interest::kWrite, until, Interruptible::kYes, where);
    if (error == ECANCELED) throw_callers_interruption();
    if (error != 0 && error != ETIMEDOUT)
      throw std::system_error(error, std::generic_category(), "cannot wait for PostgreSQL");
    may_have_more_input_ = try_read();
    if (may_have_more_input_ || !is_flushed) return true;
    if (now() >= deadline) return false;
  }
}

Result Connection::await_next() {
  for (;; await_input()) {
    if (std::optional<Result> result = try_next()) return std::move(*result);
  }
}

Batch Connection::await_batch() {
  Batch batch;
  while (!try_complete(batch)) await_input();
  return batch;
}

Batch Connection::finish() {
  sync();
  may_have_more_input_ = false;  // The answer will be news to the poller.
  return await_batch();
}

Batch Connection::run_script(const char* text) {
  check(PQexitPipelineMode(handle()));
  check(PQsendQuery(handle(), text));
  ++pending_;
  return await_batch();
}

// A pooler gives the session to another client as soon as it has answered, so the reset cannot wait for
// tidy().
Batch Connection::commit() {
  if (!is_behind_pooler_ || !has_changed_session) {
    send_unprepared("COMMIT");
    return finish();
  }
  Batch batch = run_script(("COMMIT;" + reset_).c_str());
  has_changed_session = batch.error != nullptr;
  if (batch.last) batch.error.reset();  // The COMMIT itself has succeeded.
  return batch;
}

// --- Recovery ---

// Before version 17, libpq can only cancel in a call that blocks and cannot be interrupted. A thread of the
// blocking pool would then keep the process from exiting while the server is silent. When the call has
// returned, the session has had the signal, so no later statement can get it.
void Connection::cancel() {
  const Channel<bool> done{1};
  std::thread{[done, request = std::shared_ptr<PGcancel>{PQgetCancel(handle()), PQfreeCancel}] {
    std::array<char, 256> error;
    done.try_send(PQcancel(request.get(), error.data(), error.size()) != 0);
  }}.detach();
  check(int{done.receive(where).value_or(false)});
}

void Connection::tidy() {
  int dropped = 0;
  for (TimePoint cancel_at = now() + kTimeToEnd; pending_ > 0;) {
    if (dropped > kMaxRowsToDrop) {
      cancel();  // The server would not notice the close until it next wrote.
      return close();
    }
    if (try_next()) {
      ++dropped;
      continue;
    }
    if (pending_ == 0) break;
    if (await_input(cancel_at) && now() < cancel_at) continue;
    cancel();
    cancel_at = now() + kCancelInterval;
  }
  const std::string script = (is_in_transaction() ? "ROLLBACK;" : "") + (has_changed_session ? reset_ : "");
  if (!script.empty()) run_script(script.c_str()).check();
  has_changed_session = false;
}

Borrowed::Borrowed(const Pool<Connection>& pool, DatabaseMetrics& metrics, std::string_view summary,
                   std::source_location where)
    : lease_(acquire_observed(pool, metrics, summary, where)) {
  lease_->where = where;
  lease_->open();
}

// A caller that goes on should find its locks released. One that has been cancelled should end at once.
Borrowed::~Borrowed() {
  if (!lease_->needs_tidying()) return;
  try {
    if (!lease_->has_pending_batch() && !callers_cause()) {
      const Shield shield;
      with_timeout(kTimeToTidyInPlace, [this] { lease_->tidy(); });
    }
  } catch (...) {
    // It is tried again below.
  }
  if (!lease_->needs_tidying()) return;
  lease_.disown();
  try {
    // The connection is closed unless the fiber runs, and succeeds.
    const std::shared_ptr<Pool<Connection>::Lease> lease{new auto(std::move(lease_)), [](auto* last) {
                                                           if ((*last)->needs_tidying()) (*last)->close();
                                                           delete last;
                                                         }};
    ContextHandle::of_runtime().spawn({.daemon = true}, [lease] {
      try {
        with_timeout(kTimeToTidy, [&] { (*lease)->tidy(); });
      } catch (...) {
        (*lease)->close();
      }
    });
  } catch (const std::exception&) {
    lease_.discard();
  }
}

}  // namespace weft::detail::pg
