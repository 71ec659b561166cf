#include "server/transport/socket_warden.h"

#include <pthread.h>

#include <algorithm>

namespace weft::detail {

SocketWarden::SocketWarden(MemoryBudget& memory, ConnectionTable& connections)
    : memory_(memory), connections_(connections), thread_([this] { run(); }) {}

SocketWarden::~SocketWarden() {
  is_stopping_ = true;
  memory_.found_tight.set();
  thread_.join();
}

// While they hold more than is allowed, some hold more than an equal part of that. Even a few bytes cost a
// socket a page, so if there are thousands, those may all be small.
bool SocketWarden::make_room(Bytes held, Bytes allowed) noexcept {
  const Bytes part = allowed / std::max(static_cast<Bytes>(connections_.size()), Bytes{1}) + 1;
  const auto reset = [&](Bytes full_at) {
    return connections_.reset_full({.bytes = held - allowed, .full_at = full_at});
  };
  return reset(std::max(part, ConnectionTable::kFullSocket)) || (memory_.is_short() && reset(part));
}

void SocketWarden::run() noexcept {
  pthread_setname_np(pthread_self(), "weft-sockets");
  while (memory_.found_tight.wait() && !is_stopping_) {
    // Like a route, they may have as much as is free. Below the floor, it is for requests to make room.
    const Bytes share = std::max(memory_.free_for_connections(), memory_.margin() / 2);
    const auto held = static_cast<Bytes>(cgroup::MemoryGauge::of_process().in_sockets());
    if (held <= share) continue;
    // The full sockets may be others, such as those to upstreams. Then looking may use only a part of the
    // time.
    const TimePoint began = now();
    if (!make_room(held, share / 4 * 3)) std::this_thread::sleep_for(4 * (now() - began));
  }
}

}  // namespace weft::detail
