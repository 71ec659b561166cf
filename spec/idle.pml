/* The last searcher going to sleep (Search::start_turn_or_go_idle(), Dispatcher::wake() and Dispatcher::assign()).
 *
 * Two threads each publish a fiber while a worker gives up its search. Whatever the order, both fibers run.
 * A store waits in its thread's buffer until a fence, or until it drains by itself, and loads overtake it.
 * That is all that the C++ memory model promises here, although on x86 the locks would also fence.
 *
 * Each of these must break it:
 *   NO_PRODUCER_FENCE   wake() does not fence before it reads the number of searchers
 *   NO_SEARCHER_FENCE   go_idle() does not fence before it looks again
 *   NO_RECHECK          go_idle() does not look again
 */

#define PRODUCERS 2

/* Memory. */
byte queued, searching = 1;
bool wake_pending;

/* The store buffers. */
bool buffered_push[PRODUCERS], buffered_idle;

byte ran;

inline drain_push(who) {
  atomic { queued = queued + buffered_push[who]; buffered_push[who] = false }
}

inline drain_idle() {
  atomic { searching = searching - buffered_idle; buffered_idle = false }
}

active [PRODUCERS] proctype producer() {
  buffered_push[_pid] = true;
#ifndef NO_PRODUCER_FENCE
  drain_push(_pid);
#endif
  if
  :: atomic { searching == 0 -> searching = 1 }; wake_pending = true
  :: else
  fi
}

active proctype memory() {
end:
  do
  :: buffered_push[0] -> drain_push(0)
  :: buffered_push[1] -> drain_push(1)
  :: buffered_idle -> drain_idle()
  od
}

active proctype worker() {
  bool is_searching = true, work_seen;
  do
  :: atomic { queued > 0 -> queued-- }
    atomic { searching = searching - is_searching; is_searching = false }
    ran++
  :: else ->
    atomic { buffered_idle = is_searching; is_searching = false }
#ifndef NO_SEARCHER_FENCE
    drain_idle();
#endif
#ifndef NO_RECHECK
    work_seen = queued > 0;
#endif
    drain_idle();
end_asleep:
    atomic {
      wake_pending || work_seen ->
      searching = searching + !wake_pending;
      wake_pending = false;
      is_searching = true
    }
  od
}

active proctype quiescence() {
  timeout -> assert(ran == PRODUCERS)
}
