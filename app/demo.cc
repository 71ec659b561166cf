#include "app/demo.h"

#include <algorithm>
#include <string>

#include "app/experiments.h"
#include "runtime/cgroup/memory.h"

namespace weft::app {
namespace {

using namespace std::chrono_literals;

/// Small requests beside an experiment show whether it harms them.
Experiment::Load bystanders() { return {.target = "/plaintext", .clients = 2, .period = 5ms}; }

// More hogs than processors would only wait to start.
Experiment hogs(int procs) {
  return {.name = "hogs",
          .title = "CPU hogs",
          .advice = "A busy loop for every processor. Watch preemptions rise, while /plaintext stays fast.",
          .length = 10s,
          .loads = {{.target = "/demo/cpu?ms=500", .clients = std::min(procs, 256)}, bystanders()}};
}

Experiment noisy_tenant(int procs) {
  // Over a second of work for each processor.
  const int noisy_clients = std::min(24 * procs, 768);
  return {.name = "tenants",
          .title = "Noisy tenant",
          .advice = "Two tenants share a route, and one floods it. Watch it wait, while the other does not.",
          .length = 10s,
          .loads = {{.target = "/demo/tenant?name=quiet&ms=5", .period = 50ms, .tenant = "quiet"},
                    {.target = "/demo/tenant?name=noisy&ms=50", .clients = noisy_clients, .tenant = "noisy"},
                    bystanders()}};
}

Experiment blocking_calls() {
  return {
      .name = "blocking",
      .title = "Blocking calls",
      .advice = "32 handlers block their threads. Watch hand-offs and threads rise, while no queue grows.",
      .length = 10s,
      .loads = {{.target = "/demo/block?ms=900", .clients = 32}, bystanders()}};
}

Experiment many_fibers() {
  // Each takes a page or two of stack. Under a small limit, a button must not get the server killed.
  constexpr std::uint64_t kRoomForAThousand = 10'000'000;
  const std::uint64_t room = cgroup::read_memory_limit().value_or(UINT64_MAX) / kRoomForAThousand;
  const std::string thousands = std::to_string(std::clamp<std::uint64_t>(room, 1, 100));
  return {
      .name = "fibers",
      .title = thousands + ",000 fibers",
      .advice = "One request starts them all, to sleep for five seconds. Watch fibers soar, but not threads.",
      .length = 10s,
      .loads = {{.target = "/demo/spawn?ms=5000&n=" + thousands + "000", .period = Duration::max()},
                bystanders()}};
}

Experiment memory_hogs() {
  // Twice the limit, unless that would take much of a machine that has none.
  constexpr int kClients = 64;
  const std::uint64_t total =
      std::min<std::uint64_t>(2 * cgroup::read_memory_limit().value_or(1 << 30), 512 << 20);
  return {.name = "memory",
          .title = "Memory hogs",
          .advice = "Requests ask for " + std::to_string(total >> 20) +
                    " MiB at once. Under a lower limit, watch them pause, while none fails.",
          .length = 10s,
          .loads = {{.target = "/demo/memory?wait=10&ms=300&kib=" + std::to_string(total / kClients / 1024),
                     .clients = kClients},
                    bystanders()}};
}

Experiment leak() {
  return {
      .name = "leak",
      .title = "A leak",
      .advice =
          "Clients hang up, and leave helpers behind. Watch orphans; the dump names the "
          "line.",
      .length = 5s,
      .loads = {{.target = "/demo/orphan?ms=500&detach=1", .clients = 5, .period = 250ms, .timeout = 200ms},
                bystanders()}};
}

}  // namespace

std::shared_ptr<detail::Buttons> demo_experiments(Runtime& runtime, std::string origin, int procs) {
  return std::make_shared<Experiments>(
      runtime, std::move(origin),
      std::vector{hogs(procs), noisy_tenant(procs), blocking_calls(), many_fibers(), memory_hogs(), leak()});
}

}  // namespace weft::app
