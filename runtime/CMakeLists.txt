add_subdirectory(cgroup)
add_subdirectory(log)

weft_library(
  runtime
  account/call_clocks.cc
  account/call_stack.cc
  account/cpu_account.cc
  account/cpu_meter.cc
  account/holding.cc
  account/job.cc
  account/ledger.cc
  account/memory_pressure.cc
  account/request_id.cc
  account/request_timing.cc
  account/tenant_table.cc
  account/thread_heap.cc
  account/thread_probe.cc
  account/tracer.cc
  base/allocator.cc
  base/clock.cc
  base/elf_symbols.cc
  base/errno.cc
  base/fatal.cc
  base/futex.cc
  base/random.cc
  base/span_context.cc
  base/thread_local.cc
  context/admission.cc
  context/context.cc
  context/fiber_home.cc
  context/fiber_info.cc
  context/group.cc
  context/locals.cc
  context/lock_wrappers.cc
  context/memory.cc
  context/poll_record.cc
  context/request_scope.cc
  context/root_scope.cc
  context/scope.cc
  context/signals.cc
  context/spawn.cc
  context/task.cc
  context/tenant.cc
  context/thread_holding_wait.cc
  context/thread_ties.cc
  context/wait.cc
  diag/cpu_profile.cc
  diag/deadlock.cc
  diag/dump.cc
  diag/dump_text.cc
  diag/fiber_report.cc
  diag/fiber_walk.cc
  diag/function_name.cc
  diag/heap_profile.cc
  diag/hog_log.cc
  diag/running_requests.cc
  diag/stats.cc
  diag/symbol_table.cc
  diag/symbols.cc
  diag/thread_report.cc
  diag/trace_recording.cc
  ext/actor.cc
  ext/context.cc
  ext/delayed_task.cc
  ext/diagnostics.cc
  ext/memory.cc
  ext/request_context.cc
  ext/socket.cc
  ext/wakeup.cc
  net/address.cc
  net/local_sockets.cc
  net/net.cc
  net/socket_io.cc
  policy/fair_queue.cc
  policy/job_history.cc
  policy/memory_queue.cc
  policy/pacer.cc
  policy/turn_policy.cc
  poll/poller.cc
  poll/timer_queue.cc
  runtime.cc
  sched/dispatcher.cc
  sched/dispatcher_parking.cc
  sched/dispatcher_turns.cc
  sched/idle_workers.cc
  sched/memory_gate.cc
  sched/monitor.cc
  sched/preemption.cc
  sched/sampler.cc
  sched/scheduler.cc
  sched/search.cc
  sched/thread_locals.cc
  sched/waiter.cc
  sched/worker.cc
  simulation.cc
  stack/guards.cc
  stack/layout.cc
  stack/stack_pool.cc
  reflect/names.cc
  reflect/scalars.cc
  state/debugger_map.cc
  state/housekeeper.cc
  state/memory_warden.cc
  state/period_probe.cc
  state/runtime_state.cc
  sync/blocking_pool.cc
  sync/channel.cc
  sync/lock_graph.cc
  sync/mutex.cc
  sync/periodic.cc
  sync/permits.cc
  sync/pool.cc
  sync/primitives.cc
  sync/sleep.cc
  tracing/span_queue.cc
  tracing/span_record.cc
  tracing/spans.cc)
target_link_libraries(weft_runtime PUBLIC weft::log Threads::Threads PRIVATE weft::cgroup Boost::context fmt::fmt
                                                                         backtrace)
weft_optimise_library(weft_runtime)
target_compile_definitions(weft_runtime PRIVATE WEFT_BACKTRACE_HEADER="${WEFT_BACKTRACE_HEADER}"
                                                WEFT_SOURCE_ROOT="${PROJECT_SOURCE_DIR}/")

# Binding a symbol at its first call saves every register on the stack, which would cost a fiber a second page.
target_link_options(weft_runtime INTERFACE LINKER:-z,now)

# A fiber that holds a pthread lock keeps its thread, so context/lock_wrappers.cc counts them.
foreach(name mutex_{}lock rwlock_{}rdlock rwlock_{}wrlock)
  foreach(form "" try timed clock)
    string(REPLACE "{}" "${form}" function pthread_${name})
    target_link_options(weft_runtime INTERFACE LINKER:--wrap=${function})
  endforeach()
endforeach()
target_link_options(weft_runtime INTERFACE LINKER:--wrap=pthread_mutex_unlock LINKER:--wrap=pthread_rwlock_unlock
                                           LINKER:--undefined=__wrap_pthread_mutex_lock)

# context/memory.cc fails a request's large operator new if it would not fit.
target_link_options(weft_runtime INTERFACE LINKER:--wrap=_Znwm LINKER:--wrap=_Znam LINKER:--undefined=_Znwm
                                           LINKER:--undefined=_Znam LINKER:--undefined=__wrap__Znwm)

target_link_libraries(weft_runtime INTERFACE weft_allocator)
