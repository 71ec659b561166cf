#include "runtime/context/poll_record.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <weft/net.h>

#include "runtime/base/fatal.h"
#include "runtime/base/section.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/root_scope.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {
namespace {

constexpr unsigned kGenerationShift = 48;  // User addresses fit below it.

/// Records come in blocks, which stay linked so that leak checkers can see them.
struct Block {
  Block* earlier = nullptr;
  std::array<PollRecord, 127> records;
};

struct alignas(64) RecordPool {
  Lock lock;
  Block* last_block = nullptr;
  PollRecord* free_records = nullptr;
};

// The pools belong to the process, since a socket may outlive the runtime that it was first used on. There
// are several so that processors that open and close sockets seldom wait for each other.
RecordPool& pool_for(int fd) noexcept {
  static constinit std::array<RecordPool, 8> pools;
  return pools[static_cast<std::size_t>(fd) % pools.size()];
}

PollRecord& record_of(std::uint64_t tag) noexcept {
  return *reinterpret_cast<PollRecord*>(tag & ((std::uint64_t{1} << kGenerationShift) - 1));
}

}  // namespace

PollRecord& PollRecord::acquire(int fd) {
  auto& [lock, last_block, free_records] = pool_for(fd);
  for (Block* block = nullptr;; block = new Block) {
    const Critical critical{lock};
    if (block) {
      block->earlier = std::exchange(last_block, block);
      for (PollRecord& record : block->records) record.next_free_ = std::exchange(free_records, &record);
    }
    if (!free_records) continue;
    PollRecord& record = *std::exchange(free_records, free_records->next_free_);
    record.fd_ = fd;
    record.state_.store(kReadable | kWritable, std::memory_order_relaxed);
    record.poller_id_.store(0, std::memory_order_relaxed);
    record.input_seen_.store({}, std::memory_order_relaxed);
    return record;
  }
}

void PollRecord::release() noexcept {
  {
    const Critical critical{lock_};
    if (reader_ || writer_)
      fatal("a socket was closed while a fiber waited on it. Cancel and join that fiber first.");
    ++generation_;
    idle_waiter_ = nullptr;
    hang_up_scope_.store(nullptr, std::memory_order_relaxed);
  }
  RecordPool& pool = pool_for(fd_);
  const Critical critical{pool.lock};
  next_free_ = std::exchange(pool.free_records, this);
}

std::error_code PollRecord::add_to_poller() noexcept {
  const CurrentScope current{Waiter::current()};
  Scheduler* scheduler = current.scheduler();
  if (!scheduler || scheduler->is_simulated())
    return std::make_error_code(std::errc::operation_not_supported);
  return add_to_poller(scheduler->poller());
}

std::error_code PollRecord::add_to_poller(Poller& poller) noexcept {
  if (poller_id_.load(std::memory_order_relaxed) == poller.id()) return {};
  const std::error_code error = poller.add(fd_, tag());
  if (!error) poller_id_.store(poller.id(), std::memory_order_relaxed);
  return error;
}

void PollRecord::remove_from_poller() noexcept {
  const CurrentScope current{Waiter::current()};
  if (Scheduler* scheduler = current.scheduler()) scheduler->poller().remove(fd_);
}

std::error_code PollRecord::wait(Interest interest, TimePoint deadline, Interruptible interruptible,
                                 std::source_location where) noexcept {
  if (const std::error_code error = add_to_poller()) return error;
  Waiter& self = Waiter::current();
  Waiter*& slot = interest == Interest::kRead ? reader_ : writer_;
  {
    const Critical critical{lock_};
    if (slot) return std::make_error_code(std::errc::device_or_resource_busy);
    slot = &self;
  }
  Wait wait{self, interest == Interest::kRead ? WaitKind::kRead : WaitKind::kWrite, where, interruptible,
            deadline};
  const WaitEnd end = wait.until([&] { return is_ready(interest); });
  const Critical critical{lock_};
  slot = nullptr;
  if (end == WaitEnd::kReady) return {};
  return std::make_error_code(end == WaitEnd::kTimeout ? std::errc::timed_out
                                                       : std::errc::operation_canceled);
}

void PollRecord::set_idle_waiter(Waiter* idle_waiter) noexcept {
  const Critical critical{lock_};
  idle_waiter_ = idle_waiter;
}

// This stores the scope and then reads the state, and deliver() does the opposite. Both are sequentially
// consistent, so at least one sees the other's store. The lock is needed only after a hang-up.
void PollRecord::set_hang_up_scope(RequestScope* scope) noexcept {
  hang_up_scope_.store(scope);
  if ((state_.load() & (kHungUp | kFailed)) == 0) return;
  const Critical critical{lock_};
  if (scope) scope->hang_up();
}

std::uint64_t PollRecord::tag() const noexcept {
  return reinterpret_cast<std::uintptr_t>(this) | std::uint64_t{generation_} << kGenerationShift;
}

void PollRecord::prefetch(std::uint64_t tag) noexcept { __builtin_prefetch(&record_of(tag), 1); }

void PollRecord::deliver(std::uint64_t tag, std::uint32_t events, TimePoint now) noexcept {
  const auto as = [events](std::uint32_t any_of, std::uint8_t state) {
    return (events & any_of) != 0 ? state : 0;
  };
  const auto news =
      static_cast<std::uint8_t>(as(EPOLLIN, kReadable) | as(EPOLLOUT, kWritable) | as(EPOLLRDHUP, kHungUp) |
                                as(EPOLLHUP | EPOLLERR, kFailed) | as(EPOLLPRI, kUrgent));

  PollRecord& record = record_of(tag);
  const std::scoped_lock guard{record.lock_};
  if (record.generation_ != tag >> kGenerationShift) return;
  const bool has_input = (news & mask(Interest::kRead)) != 0;
  if (has_input) record.input_seen_.store(now, std::memory_order_relaxed);
  record.state_.fetch_or(news);

  if (RequestScope* scope = (news & (kHungUp | kFailed)) != 0 ? record.hang_up_scope_.load() : nullptr)
    scope->hang_up();
  if (Waiter* reader = record.reader_ ? record.reader_ : record.idle_waiter_; has_input && reader) {
    // With many connections an idle waiter is not in the cache, and all of it is about to be used.
    for (const std::size_t offset : {0, 64, 128, 192, 256})
      __builtin_prefetch(reinterpret_cast<char*>(reader) + offset, 1);
    record.reader_ ? reader->notify() : reader->post_event(Waiter::kInputEvent);
  }
  if ((news & mask(Interest::kWrite)) != 0 && record.writer_) record.writer_->notify();
}

Descriptor::Descriptor(int fd) {
  try {
    record_ = &PollRecord::acquire(fd);
  } catch (...) {
    close(fd);
    throw;
  }
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor taken{std::move(other)};
  std::swap(record_, taken.record_);
  return *this;
}

Descriptor::~Descriptor() {
  if (!record_) return;
  const KeepErrno keep;
  const int fd = record_->fd();
  record_->release();
  close(fd);
}

int Descriptor::fd() const noexcept { return record_ ? record_->fd() : -1; }

std::size_t PollEvents::deliver(TimePoint now) noexcept {
  const std::span events{events_.data(), size_};
  for (const epoll_event& event : events) PollRecord::prefetch(event.data.u64);
  for (const epoll_event& event : events) PollRecord::deliver(event.data.u64, event.events, now);
  return size_;
}

}  // namespace weft::detail
