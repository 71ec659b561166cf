// The policy that shares memory: which job waits for it, which goes on, and which is refused.
//
// *Free* memory is what the limit leaves after a margin. A job's *need* is how much more it is likely to
// take. That is an estimate, so it only orders jobs.
//
//   1. A group's *share* is as much as is still free, and so is a tenant's. So one takes half of the room,
//      two take a third each, and a further one always finds some (Choudhury and Hahne's dynamic thresholds).
//   2. In a group that is over its share, jobs that need more pause. So do those of all but light groups,
//      once all together hold three shares.
//   3. Paused jobs are resumed oldest first, each with a Promise of its need, and the promises must fit in
//      half of what is free. Only a few resume while their need is a guess, or their group holds three
//      shares, or all together hold six. Many may be resumed before any runs, so each looks again when it
//      does, and pauses again if its need no longer fits.
//   4. No new job starts in such a group. Those wait in a WaitingLine. If all of those would fill the memory
//      themselves, the longest lines lose their oldest.
//   5. If a group's line has not moved for a while, its first job goes on anyway. If there really is no room
//      for that one, it is refused.
#pragma once

#include <weft/detail/list.h>

#include "runtime/policy/scheduling_group.h"

namespace weft::detail {

struct Room {
  /// Only requests may still take memory.
  bool is_short() const noexcept { return free < margin / 2; }
  /// The margin is in use, so the largest requests are cancelled.
  bool is_critical() const noexcept { return free < 0; }
  /// No request starts.
  bool is_gone() const noexcept { return free < -margin / 4; }

  Bytes free = 0;
  Bytes margin = 0;
};

/// Runtime code, which the caller must serialise, except for the static methods. It has no clock, thread or
/// lock of its own.
class MemoryQueue {
 public:
  /// Whether the job may go on without joining the queue.
  static bool may_pass(const Pause& job, Room room) noexcept;
  /// Whether a job that was resumed, and is about to run, must end its promise and ask again.
  static bool has_lost_room(const Pause& resumed, Room room) noexcept;
  static bool is_over_share(const SchedulingGroup& group, Room room) noexcept;
  /// Whether this many unstarted jobs, each of which holds a stack, are too many.
  static bool is_too_long(int line, Room room) noexcept;
  static bool has_paused(const SchedulingGroup& group) noexcept {
    return group.paused_.is_any.load(kRelaxed);
  }

  bool empty() const noexcept { return groups_.empty(); }
  void add(Pause& pause, TimePoint now) noexcept;
  /// The pause must be in the queue.
  void remove(Pause& pause) noexcept;

  struct Decision {
    Pause* pause = nullptr;
    Pause::Verdict verdict = Pause::Verdict::kWait;
  };
  /// Removes and returns the next that goes on or is refused, if any. Call it after each change, and every
  /// few milliseconds while any is paused.
  Decision decide(Room room, TimePoint now) noexcept;

  /// The job waits again, having grown by this much. If it has not grown since it was resumed, the promise
  /// ends.
  void note_growth(Promise& promise, Bytes growth, TimePoint now) noexcept;
  /// Does nothing if there is none.
  void end_promise(Promise& promise) noexcept;
  /// Ends the promises of jobs that have waited for long, such as long polls. They have stopped growing, so
  /// their group's need is no longer a guess.
  void expire_promises(TimePoint now) noexcept;
  /// A job has ended while others of its group are paused. If many were cut short, as stalled uploads are,
  /// the old jobs in the line are probably like them, and the newest go first.
  static void note_outcome(SchedulingGroup& group, bool was_cut_short, TimePoint now) noexcept {
    group.paused_.unstarted.note_outcome(was_cut_short, now);
  }

 private:
  Pause* overdue(SchedulingGroup& group, Room room, TimePoint now) const noexcept;
  bool fits(const Pause& pause, Room room) const noexcept;
  Pause::Verdict judge_stuck(const Pause& pause, Room room, TimePoint now) const noexcept;
  Decision take(Pause& pause, Pause::Verdict verdict, TimePoint now) noexcept;
  void make_promise(const Pause& pause, TimePoint now) noexcept;
  void count(Promise& promise, int change) noexcept;

  List<Link<SchedulingGroup>> groups_;  // Those with a paused job.
  int group_count_ = 0;
  int unstarted_count_ = 0;
  List<Promise> promises_;
  Bytes promised_ = 0;
  int promise_count_ = 0;
  int fresh_promises_ = 0;
  int guessed_promises_ = 0;
  TimePoint forced_at_ = kLongAgo;
};

}  // namespace weft::detail
