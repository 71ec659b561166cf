#pragma once

#include <list>
#include <mutex>

#include <weft/sync.h>

#include "runtime/ext/actor.h"

namespace weft::detail {

/// Lets a few actors at a time go on to a wait that takes a stack. The others hibernate, in order, so a
/// million can wait at almost no cost. For fibers.
class Turnstile {
 public:
  /// Where one actor is. Only the turnstile touches it.
  enum class Place : std::uint8_t { kOutside, kWaiting, kInside };

  /// True once the actor is inside, and then it must call leave(). Until then it must not exit: it is posted
  /// when its turn comes. Without memory to wait in, it is let in at once.
  bool try_enter(Actor& actor, Place& place) noexcept {
    const std::scoped_lock guard{mutex_};
    if (place != Place::kOutside) return place == Place::kInside;
    if (inside_ >= kRoom && try_add({&actor, &place})) return false;
    ++inside_;
    place = Place::kInside;
    return true;
  }

  void leave() noexcept {
    const std::scoped_lock guard{mutex_};
    if (waiting_.empty()) {
      --inside_;
      return;
    }
    *waiting_.front().place = Place::kInside;
    waiting_.front().actor->post();
    waiting_.pop_front();
  }

 private:
  // Enough that the line behind it never runs dry.
  static constexpr int kRoom = 64;

  struct Waiting {
    Actor* actor;
    Place* place;
  };

  bool try_add(Waiting waiting) noexcept try {
    waiting_.push_back(waiting);
    *waiting.place = Place::kWaiting;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  Mutex mutex_;
  int inside_ = 0;
  std::list<Waiting> waiting_;
};

}  // namespace weft::detail
