add_subdirectory(cgroup)
add_subdirectory(log)

weft_library(
  runtime
  base/clock.cc
  base/elf_symbols.cc
  base/errno.cc
  base/fatal.cc
  base/futex.cc
  base/random.cc
  base/span_context.cc
  base/thread_local.cc
  diag/cpu_profile.cc
  diag/deadlock.cc
  diag/dump.cc
  diag/dump_text.cc
  diag/fiber_report.cc
  diag/fiber_walk.cc
  diag/function_name.cc
  diag/hog_log.cc
  diag/running_requests.cc
  diag/stats.cc
  diag/symbol_table.cc
  diag/symbols.cc
  diag/thread_report.cc
  ext/actor.cc
  ext/context.cc
  ext/delayed_task.cc
  ext/diagnostics.cc
  ext/request_context.cc
  ext/socket.cc
  ext/wakeup.cc
  net/address.cc
  net/local_sockets.cc
  net/net.cc
  net/socket_io.cc
  runtime.cc
  sched/accounting.cc
  sched/admission.cc
  sched/background_policy.cc
  sched/call_stack.cc
  sched/context.cc
  sched/cost_estimate.cc
  sched/cpu_account.cc
  sched/cpu_meter.cc
  sched/dispatcher.cc
  sched/dispatcher_parking.cc
  sched/fair_queue.cc
  sched/fiber.cc
  sched/fiber_info.cc
  sched/group.cc
  sched/idle_workers.cc
  sched/locals.cc
  sched/lock_wrappers.cc
  sched/monitor.cc
  sched/pacer.cc
  sched/phases.cc
  sched/poll_record.cc
  sched/poller.cc
  sched/preemption.cc
  sched/request_id.cc
  sched/request_scope.cc
  sched/request_timing.cc
  sched/request_usage.cc
  sched/root_scope.cc
  sched/sampler.cc
  sched/scheduler.cc
  sched/scope.cc
  sched/search.cc
  sched/signals.cc
  sched/spawn.cc
  sched/task.cc
  sched/tenant.cc
  sched/tenant_table.cc
  sched/thread_holding_wait.cc
  sched/thread_locals.cc
  sched/thread_probe.cc
  sched/thread_ties.cc
  sched/timer_queue.cc
  sched/tracer.cc
  sched/wait.cc
  sched/waiter.cc
  sched/worker.cc
  sched/worker_list.cc
  simulation.cc
  stack/guards.cc
  stack/layout.cc
  stack/stack_pool.cc
  state/debugger_map.cc
  state/housekeeper.cc
  state/period_probe.cc
  state/runtime_state.cc
  sync/blocking_pool.cc
  sync/channel.cc
  sync/lock_graph.cc
  sync/mutex.cc
  sync/periodic.cc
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

# A fiber that holds a pthread lock keeps its thread, so sched/lock_wrappers.cc counts them.
foreach(name mutex_{}lock rwlock_{}rdlock rwlock_{}wrlock)
  foreach(form "" try timed clock)
    string(REPLACE "{}" "${form}" function pthread_${name})
    target_link_options(weft_runtime INTERFACE LINKER:--wrap=${function})
  endforeach()
endforeach()
target_link_options(weft_runtime INTERFACE LINKER:--wrap=pthread_mutex_unlock LINKER:--wrap=pthread_rwlock_unlock
                                           LINKER:--undefined=__wrap_pthread_mutex_lock)
