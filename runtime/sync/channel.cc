// Channels and select.
//
// Moving a value is users' code, which may allocate or be preempted, so a channel's lock is a Mutex rather
// than a runtime lock. A waiting transfer is claimed before its value moves: so it moves exactly once, or not
// at all, whatever races with it.
#include <algorithm>
#include <cstddef>
#include <limits>
#include <mutex>
#include <new>

#include <weft/channel.h>
#include <weft/sync.h>

#include "runtime/base/random.h"
#include "runtime/base/section.h"
#include "runtime/context/wait.h"

namespace weft::detail {

class ChannelState {
 public:
  ChannelState(const ValueType& type, std::size_t capacity) : type_(type), capacity_(capacity) {
    if (capacity > std::numeric_limits<std::ptrdiff_t>::max() / type.size) {
      throw std::length_error("a Channel's capacity is too large");
    }
    if (capacity > 0) buffer_ = static_cast<std::byte*>(::operator new(capacity * type.size, alignment()));
  }
  ChannelState(const ChannelState&) = delete;
  ChannelState& operator=(const ChannelState&) = delete;

  ~ChannelState() {
    while (size_ > 0) drop_front();
    ::operator delete(buffer_, alignment());
  }

  std::size_t capacity() const noexcept { return capacity_; }

  // All below needs the mutex.
  Mutex mutex;

  std::size_t size() const noexcept { return size_; }

  /// Completes the transfer if it can. If that completes a waiting transfer too, sets `served` to the waiter,
  /// which the caller must wake.
  bool attempt(Transfer& transfer, Waiter*& served) noexcept {
    return transfer.direction == Direction::kSend ? attempt_send(transfer, served)
                                                  : attempt_receive(transfer, served);
  }

  void enqueue(Transfer& transfer, Waiter& self, Waiter::Ticket ticket) noexcept {
    transfer.waiter = &self;
    transfer.ticket = ticket;
    queue_of(transfer).push_back(transfer);
  }

  void withdraw(Transfer& transfer) noexcept {
    if (queue_of(transfer).contains(transfer)) queue_of(transfer).remove(transfer);
  }

  /// Returns the transfers that it failed, whose waiters are to be woken.
  List<Transfer> close() noexcept {
    closed_ = true;
    List<Transfer> failed;
    for (List<Transfer>* queue : {&receivers_, &senders_}) {
      while (Transfer* transfer = claim_first(*queue, Transfer::kClosed)) failed.push_back(*transfer);
    }
    return failed;
  }

 private:
  std::align_val_t alignment() const noexcept { return std::align_val_t{type_.alignment}; }

  List<Transfer>& queue_of(const Transfer& transfer) noexcept {
    return transfer.direction == Direction::kSend ? senders_ : receivers_;
  }

  static Transfer* claim_first(List<Transfer>& queue, decltype(Transfer::outcome) outcome) noexcept {
    while (Transfer* transfer = queue.pop_front()) {
      if (!transfer->waiter->claim(transfer->ticket)) continue;
      transfer->outcome = outcome;
      return transfer;
    }
    return nullptr;
  }

  bool attempt_send(Transfer& send, Waiter*& served) noexcept {
    if (closed_) {
      send.outcome = Transfer::kClosed;
      return true;
    }
    if (const Transfer* receive = claim_first(receivers_, Transfer::kMoved)) {
      type_.deliver(receive->value, send.value);
      served = receive->waiter;
    } else if (size_ < capacity_) {
      type_.store(slot(size_++), send.value);
    } else {
      return false;
    }
    send.outcome = Transfer::kMoved;
    return true;
  }

  bool attempt_receive(Transfer& receive, Waiter*& served) noexcept {
    const Transfer* send = claim_first(senders_, Transfer::kMoved);
    if (send) served = send->waiter;
    receive.outcome = Transfer::kMoved;
    if (size_ > 0) {
      type_.deliver(receive.value, slot(0));
      drop_front();
      if (send) type_.store(slot(size_++), send->value);
    } else if (send) {
      type_.deliver(receive.value, send->value);
    } else {
      receive.outcome = closed_ ? Transfer::kClosed : Transfer::kPending;
    }
    return receive.outcome != Transfer::kPending;
  }

  void* slot(std::size_t position) const noexcept {
    const std::size_t index = front_ + position;
    return buffer_ + (index < capacity_ ? index : index - capacity_) * type_.size;
  }

  void drop_front() noexcept {
    type_.destroy(slot(0));
    front_ = front_ + 1 == capacity_ ? 0 : front_ + 1;
    --size_;
  }

  const ValueType& type_;
  const std::size_t capacity_;
  std::byte* buffer_ = nullptr;
  std::size_t front_ = 0;
  std::size_t size_ = 0;
  bool closed_ = false;
  List<Transfer> senders_;
  List<Transfer> receivers_;
};

namespace {

// Only after the channel is unlocked, since the waiter may then destroy it.
void wake(Waiter* served) noexcept {
  if (!served) return;
  const RuntimeSection section;
  served->wake();
}

void throw_if_refused(const Transfer& transfer) {
  if (transfer.direction == Direction::kSend && transfer.outcome == Transfer::kClosed) throw ChannelClosed{};
}

void withdraw(Transfer& transfer) {
  const std::scoped_lock guard{transfer.channel->mutex};
  transfer.channel->withdraw(transfer);
}

/// Locks the channels of a select, each once and in the order of their addresses.
class AllLocked {
 public:
  // A simulation must not switch between the locks: their order depends on addresses, and so on the run.
  AllLocked(Waiter& self, std::span<Transfer* const> sorted) : sorted_(sorted) {
    const bool simulated = std::exchange(self.simulated, false);
    each([](Mutex& mutex) { mutex.lock(); });
    self.simulated = simulated;
  }
  AllLocked(const AllLocked&) = delete;
  AllLocked& operator=(const AllLocked&) = delete;
  ~AllLocked() {
    each([](Mutex& mutex) { mutex.unlock(); });
  }

 private:
  void each(void (*action)(Mutex&)) const {
    const ChannelState* last = nullptr;
    for (const Transfer* transfer : sorted_) {
      if (std::exchange(last, transfer->channel) != transfer->channel) action(transfer->channel->mutex);
    }
  }

  std::span<Transfer* const> sorted_;
};

void sort_by_channel(std::span<Transfer*> transfers) {
  std::ranges::sort(transfers, std::less{}, [](const Transfer* transfer) { return transfer->channel; });
}

// Tries them in a uniformly random order that does not depend on addresses, so that a seed replays.
bool attempt_any(std::span<Transfer> transfers, Waiter*& served) noexcept {
  for (auto untried = static_cast<std::uint32_t>(transfers.size()); untried > 0; --untried) {
    std::uint32_t skip = random_below(untried);
    Transfer& next =
        *std::ranges::find_if(transfers, [&](const Transfer& each) { return !each.tried && skip-- == 0; });
    next.tried = true;
    if (next.channel && next.channel->attempt(next, served)) return true;
  }
  return false;
}

}  // namespace

std::shared_ptr<ChannelState> make_channel(const ValueType& type, std::size_t capacity) {
  return std::make_shared<ChannelState>(type, capacity);
}

void close_channel(ChannelState& channel) {
  std::unique_lock guard{channel.mutex};
  List<Transfer> failed = channel.close();
  guard.unlock();
  while (const Transfer* transfer = failed.pop_front()) wake(transfer->waiter);
}

std::size_t channel_size(ChannelState& channel) {
  const std::scoped_lock guard{channel.mutex};
  return channel.size();
}

std::size_t channel_capacity(const ChannelState& channel) noexcept { return channel.capacity(); }

bool try_transfer(Transfer&& transfer) {
  Waiter* served = nullptr;
  std::unique_lock guard{transfer.channel->mutex};
  const bool done = transfer.channel->attempt(transfer, served);
  guard.unlock();
  wake(served);
  throw_if_refused(transfer);
  return done;
}

void transfer(Transfer&& transfer, std::source_location where) {
  Waiter& self = begin_interruptible();
  ChannelState& channel = *transfer.channel;
  Waiter* served = nullptr;
  std::unique_lock guard{channel.mutex};
  if (channel.attempt(transfer, served)) {
    guard.unlock();
    wake(served);
  } else {
    const Waiter::Ticket ticket = self.open();
    const WaitKind kind = transfer.direction == Direction::kSend ? WaitKind::kSend : WaitKind::kReceive;
    channel.enqueue(transfer, self, ticket);
    guard.unlock();
    if (Wait{self, kind, where, Interruptible::kYes}.until_woken(ticket) != WaitEnd::kReady) {
      withdraw(transfer);
      throw_interruption(self);
    }
  }
  throw_if_refused(transfer);
}

std::optional<std::size_t> transfer_one(std::span<Transfer> transfers, std::span<Transfer*> order,
                                        TimePoint deadline, std::source_location where) {
  Waiter& self = begin_interruptible();
  std::size_t count = 0;
  for (Transfer& transfer : transfers) {
    if (transfer.channel) order[count++] = &transfer;
  }
  order = order.first(count);
  sort_by_channel(order);

  Waiter* served = nullptr;
  std::optional<Waiter::Ticket> ticket;
  {
    const AllLocked locked{self, order};
    if (!attempt_any(transfers, served) && deadline != kLongAgo) {
      ticket = self.open();
      for (Transfer& transfer : transfers) {
        if (transfer.channel) transfer.channel->enqueue(transfer, self, *ticket);
      }
    }
  }
  wake(served);
  if (ticket) {
    const WaitEnd end =
        Wait{self, WaitKind::kSelect, where, Interruptible::kYes, deadline}.until_woken(*ticket);
    for (Transfer& transfer : transfers) {
      if (transfer.channel && transfer.outcome == Transfer::kPending) withdraw(transfer);
    }
    if (end == WaitEnd::kInterrupted) throw_interruption(self);
  }

  const auto done =
      std::ranges::find_if(transfers, [](auto& each) { return each.outcome != Transfer::kPending; });
  if (done == transfers.end()) return std::nullopt;
  throw_if_refused(*done);
  return done - transfers.begin();
}

}  // namespace weft::detail
