// The numbers of the scheduling policy, each with its reason. fair_queue.h has the rules that use them.
#pragma once

#include <atomic>

#include "runtime/base/clock.h"

namespace weft::detail {

/// The policy's shared numbers are estimates, and order no other memory.
inline constexpr auto kRelaxed = std::memory_order_relaxed;

/// How long a fiber may keep its processor while other work waits, and while none does.
inline constexpr Duration kSlice = 1ms;
inline constexpr Duration kLongSlice = 10ms;

namespace policy {

// --- What is worth scheduling ---

/// Reading a request and answering it cost about as much, so queueing cheaper work would save nothing.
inline constexpr Duration kTrivial = 50us;
/// A shorter run ends before taking its processor away would help anyone.
inline constexpr Duration kShortRun = 750us;
/// What a group may use in place while the run queue has not been empty. Others wait this long to be read.
inline constexpr Duration kBurst = 2ms;
/// About the least delay that a person notices. It bounds the harm of each guess: how long a window may keep
/// the CPU idle, how far one share may get ahead, and how long a client that seems gone is still served.
inline constexpr Duration kNoticeable = 100ms;

// --- What a group has learnt ---

/// How many of the last jobs count. Fewer would be noisy, and more would be slow to follow a change.
inline constexpr int kSamples = 32;
/// A job is unusual once it has computed, or waited, this many times as long as its group's jobs do.
inline constexpr int kUnusual = 2;
/// Taking turns costs a thread for each job, so cheaper jobs finish in order, however unusual.
inline constexpr Duration kMinUsual = 20ms;
/// No cost beyond this becomes usual, so an endless loop always overruns.
inline constexpr Duration kMaxUsual = 4s;

// --- The window and the line ---

/// Little's law gives the mean number of jobs that wait. Half as many again cover its spread.
inline constexpr double kWindowSlack = 1.5;
/// The wait that is still worth serving in an overload. Most callers' timeouts are a second or more.
inline constexpr Duration kWaitInOverload = 500ms;
/// Long enough to tell whether a line grows. The line's other periods are multiples of it.
inline constexpr Duration kTrial = 1s;
/// Of the last kSamples jobs. A few hang-ups must not reverse the line, which would starve the oldest.
inline constexpr int kManyAbandoned = 8;

// --- Shares ---

/// Of the CPU, for queued jobs while fresh work never runs out. Neither kind then starves the other.
inline constexpr double kGuaranteedShare = 0.5;
/// The same for overruns: slow, but they do finish. The two also divide the time of a group that has
/// overruns.
inline constexpr double kOverrunShare = 0.2;

}  // namespace policy
}  // namespace weft::detail
