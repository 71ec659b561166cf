#include "data/postgres/shared_reader.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <mutex>

#include "runtime/ext/context.h"

namespace weft::detail::pg {
namespace {

// A lane with this much to do takes no more, so that reads spread over the server's cores.
constexpr Duration kMaxBacklog = 10ms;
constexpr Duration kFirstGuess = 200us;
// The lane is cleared once a read has waited this long, and the server has been silent for the second time.
constexpr Duration kMaxDelay = 50ms;
constexpr Duration kMinSilence = 5ms;
// An idle lane gives its connection back.
constexpr Duration kLinger = 2s;
constexpr Duration kTimeToReopen = 1s;

// The timeout ends a slow read after the lane has left it behind.
constexpr const char* kMakeShared = "SET default_transaction_read_only = on; SET statement_timeout = 100";

}  // namespace

/// One session of a lane.
class SharedReader::Pipeline {
 public:
  Pipeline(SharedReader& reader, Lane& lane, Connection& connection)
      : reader_(reader), lane_(lane), connection_(connection) {
    if (const std::error_code error = connection.socket().wake_caller_on_input())
      throw std::system_error(error);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() {
    if (connection_.is_open()) connection_.socket().wake_nobody();
    if (!sent_.empty() || !taken_.empty()) connection_.close();
    while (!sent_.empty()) answer(lane_, sent_, {}, true);
    while (!taken_.empty()) answer(lane_, taken_, {}, true);
  }

  /// False once the lane has been idle for long, and true if a slow read is in the way.
  bool serve() {
    for (bool has_read = false;; yield_if_slice_is_over()) {
      if (lane_.has_unsent) send();
      const bool is_flushed = connection_.try_flush();
      receive();
      has_read = (has_read && !sent_.empty() && connection_.try_read()) || wait(is_flushed);
      if (has_read || now() < deadline() || (sent_.empty() && lane_.has_unsent)) continue;
      has_read = connection_.try_read();
      if (has_read) continue;
      if (sent_.empty()) return false;
      sent_.front()->statement->stop_sharing(true);
      return true;
    }
  }

 private:
  TimePoint deadline() const noexcept {
    return sent_.empty()
               ? heard_ + kLinger
               : std::max(sent_.front()->sent + kMaxDelay, heard_ + kMinSilence) + connection_.round_trip();
  }

  void send() {
    {
      const std::scoped_lock guard{reader_.mutex_};
      taken_.swap(lane_.unsent);
      lane_.has_unsent = false;
    }
    // Before version 17, libpq writes at each Sync. The cork makes those writes cheap, and one packet.
    const bool is_corked = taken_.size() > 2;
    if (is_corked) set_cork(1);
    for (const TimePoint time = now(); !taken_.empty();) {
      Read& read = *taken_.front();
      if (!read.statement->may_be_shared()) {
        answer(lane_, taken_, {});
        continue;
      }
      read.sent = time;
      connection_.send(*read.statement, read.parameters);
      connection_.sync();
      sent_.push_back(std::move(taken_.front()));
      taken_.pop_front();
    }
    if (is_corked) set_cork(0);
  }

  void set_cork(int is_on) noexcept {
    setsockopt(connection_.socket().fd(), IPPROTO_TCP, TCP_CORK, &is_on, sizeof(is_on));
  }

  void receive() {
    int count = 0;
    for (; !sent_.empty() && connection_.try_complete(batch_); ++count) {
      Batch batch = std::exchange(batch_, {});
      if (batch.error) {
        // It has written, or has been slow.
        const bool is_unfit = batch.sqlstate() == "25006" || batch.sqlstate() == "57014";
        sent_.front()->statement->stop_sharing(is_unfit);
        connection_.forget(*sent_.front()->statement);
      }
      answer(lane_, sent_, batch.error ? nullptr : std::move(batch.last));
    }
    if (count == 0) return;
    heard_ = now();
    lane_.time_each = (3 * lane_.time_each.load() + std::exchange(waited_, {}) / count) / 4;
  }

  // True if it has read.
  bool wait(bool is_flushed) {
    Socket& socket = connection_.socket();
    const TimePoint began = now();
    const WaitEnd end =
        lane_.wakeup.wait_until([&] { return lane_.has_unsent || socket.is_ready(Interest::kRead); },
                                WaitKind::kRead, Interruptible::kYes, is_flushed ? deadline() : began + 1ms);
    if (end == WaitEnd::kInterrupted) throw_callers_interruption();
    if (!sent_.empty()) waited_ += now() - began;
    return socket.is_ready(Interest::kRead) && connection_.try_read();
  }

  SharedReader& reader_;
  Lane& lane_;
  Connection& connection_;
  Reads taken_;
  Reads sent_;
  Batch batch_;
  TimePoint heard_ = now();
  Duration waited_{};
};

Result SharedReader::try_read(const std::shared_ptr<Statement>& statement, const Parameters& parameters,
                              std::source_location where) {
  for (int attempt = 0; attempt < 2 && statement->may_be_shared(); ++attempt) {
    throw_if_cancelled();
    const std::shared_ptr<Read> read{new Read{statement, parameters}};
    if (!submit(read)) break;
    // One read cannot be cancelled alone. Its result is dropped.
    if (read->done.wait_until([&] { return read->is_done.load(); }, WaitKind::kRead, Interruptible::kYes,
                              kNever, where) != WaitEnd::kReady)
      throw_callers_interruption();
    if (read->result) metrics_.shared_calls.add();
    if (!read->may_try_again) return std::move(read->result);
  }
  return nullptr;
}

bool SharedReader::submit(const std::shared_ptr<Read>& read) {
  std::unique_lock lock{mutex_};
  for (Lane& lane : lanes_) {
    if (lane.state != Lane::State::kOpen || lane.reads.load() * lane.time_each.load() >= kMaxBacklog)
      continue;
    lane.unsent.push_back(read);
    ++lane.reads;
    if (!lane.has_unsent) lane.wakeup.set_and_notify(lane.has_unsent);
    return true;
  }
  // A lone caller gains nothing by sharing.
  const auto spare =
      std::ranges::find_if(lanes_, [](const Lane& lane) { return lane.state != Lane::State::kOpen; });
  if (read->statement->callers == 0 || spare == lanes_.end() || spare->state == Lane::State::kOpening)
    return false;
  spare->state = Lane::State::kOpening;
  lock.unlock();
  // The lane is closed when the closure goes, so also if its fiber never runs.
  const std::shared_ptr<Lane> lane{&*spare,
                                   [self = shared_from_this()](Lane* ended) { self->close(*ended); }};
  ContextHandle::of_runtime().spawn({.daemon = true}, [this, lane] { drive(*lane); });
  return false;
}

void SharedReader::drive(Lane& lane) noexcept try {
  const Borrowed connection{pool_, metrics_, {}, std::source_location::current()};
  for (bool goes_on = true; goes_on; goes_on = Pipeline{*this, lane, *connection}.serve()) {
    const Timeout limit{kTimeToReopen};
    connection->open();
    connection->has_changed_session = true;
    connection->run_script(kMakeShared).check();
    lane.time_each = kFirstGuess;
    const std::scoped_lock guard{mutex_};
    lane.state = Lane::State::kOpen;
  }
} catch (...) {
  // Callers run their reads themselves, and so see any error.
}

void SharedReader::close(Lane& lane) noexcept {
  const std::scoped_lock guard{mutex_};
  lane.state = Lane::State::kClosed;
  lane.has_unsent = false;
  while (!lane.unsent.empty()) answer(lane, lane.unsent, {});
}

// Answers the first of `reads`.
void SharedReader::answer(Lane& lane, Reads& reads, Result result, bool may_try_again) noexcept {
  Read& read = *reads.front();
  read.result = std::move(result);
  read.may_try_again = may_try_again;
  --lane.reads;
  read.done.set_and_notify(read.is_done);
  reads.pop_front();
}

}  // namespace weft::detail::pg
