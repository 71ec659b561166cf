#include "app/experiments.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include <nlohmann/json.hpp>

#include "runtime/ext/base.h"

namespace weft::app {
namespace {

using namespace std::chrono_literals;
using detail::Json;
using detail::later;
using detail::to_seconds;

/// Keeps a client from retrying in a tight loop while the server refuses it.
constexpr Duration kPauseAfterFailure = 100ms;

Json tenants_json(const std::vector<Experiments::TenantResult>& tenants) {
  Json list = Json::array();
  for (const Experiments::TenantResult& tenant : tenants) {
    const auto percentile = [&](std::size_t percent) -> Json {
      if (tenant.latencies.empty()) return nullptr;
      return to_seconds(tenant.latencies[tenant.latencies.size() * percent / 100]);
    };
    list.push_back({{"name", tenant.name},
                    {"served", tenant.latencies.size()},
                    {"refused", tenant.refused},
                    {"p50_seconds", percentile(50)},
                    {"p99_seconds", percentile(99)},
                    {"cpu_seconds", to_seconds(tenant.cpu)}});
  }
  return list;
}

}  // namespace

Experiments::Experiments(Runtime& runtime, std::string origin, std::vector<Experiment> experiments)
    : runtime_(runtime), origin_(std::move(origin)) {
  for (Experiment& experiment : experiments) runs_.push_back({.experiment = std::move(experiment)});
}

void Experiments::start(std::string_view name) {
  const std::scoped_lock lock{mutex_};
  const auto run = std::ranges::find_if(runs_, [&](const Run& each) { return each.experiment.name == name; });
  if (run == runs_.end()) throw http::Error{404, "There is no such experiment."};
  if (is_stopped_) throw http::Error{503, "The server is shutting down."};
  if (run->is_running()) throw http::Error{409, "That experiment is running."};
  run->end = now() + run->experiment.length;
  run->failures = 0;
  run->last_failure.clear();
  run->tenants.clear();
  for (const Experiment::Load& load : run->experiment.loads) {
    if (!load.tenant.empty()) run->tenants.push_back({.name = load.tenant});
  }
  run->task = runtime_.async([this, run, end = run->end] { conduct(*run, end); });
}

void Experiments::stop() {
  const std::scoped_lock lock{mutex_};
  is_stopped_ = true;
  for (Run& run : runs_) {
    if (run.task) run.task->cancel();
  }
}

Json Experiments::statuses() const {
  Json list = Json::array();
  const std::scoped_lock lock{mutex_};
  for (const Run& run : runs_) {
    const bool is_running = run.is_running();
    const double left = to_seconds(run.end - now());
    list.push_back({{"name", run.experiment.name},
                    {"title", run.experiment.title},
                    {"advice", run.experiment.advice},
                    {"seconds", to_seconds(run.experiment.length)},
                    {"running", is_running},
                    {"seconds_left", is_running ? std::max(left, 0.0) : 0},
                    {"ended_seconds_ago", run.task && !is_running ? Json(std::max(-left, 0.0)) : Json()},
                    {"failures", run.failures},
                    {"last_failure", run.last_failure},
                    {"tenants", tenants_json(run.tenants)}});
  }
  return list;
}

void Experiments::conduct(Run& run, TimePoint end) {
  // The client calls this same process, at an address that the certificate need not name.
  http::Client client{{.max_connections_per_host = 1024, .verify_certificates = false}};
  try {
    const Timeout limit{end - now()};
    TaskGroup clients;
    for (const Experiment::Load& load : run.experiment.loads) {
      for (int i = 0; i < load.clients; ++i) {
        clients.spawn([&] {
          for (TimePoint due = now(); due < end; due = std::max(later(due, load.period), now())) {
            sleep_until(due);
            ask(client, load, run);
          }
        });
      }
    }
    clients.wait();
  } catch (const Cancelled&) {
    // The experiment's time is up, or the server is stopping.
  }
}

void Experiments::ask(http::Client& client, const Experiment::Load& load, Run& run) {
  std::string failure;
  try {
    const Timeout timeout{load.timeout};
    const TimePoint start = now();
    http::ClientResponse answer = client.get(origin_ + load.target);
    answer.body();  // Reading to the end frees the connection for the next call.
    const bool is_result = !load.tenant.empty() && (answer.status() == 200 || answer.status() == 503);
    if (is_result) record(run, load.tenant, answer, now() - start);
    if (answer.status() == 200) return;
    if (!is_result) failure = "status " + std::to_string(answer.status());
  } catch (const std::exception& error) {
    failure = error.what();
  } catch (const Cancelled&) {
    throw_if_cancelled();
    return;  // The experiment asks this client to hang up.
  }
  if (!failure.empty()) {
    const std::scoped_lock lock{mutex_};
    ++run.failures;
    run.last_failure = load.target + ": " + failure;
  }
  sleep_for(kPauseAfterFailure);
}

void Experiments::record(Run& run, const std::string& tenant, http::ClientResponse& answer,
                         Duration latency) {
  const bool is_served = answer.status() == 200;
  const int cpu_ms = is_served ? nlohmann::json::parse(answer.body()).value("cpu_ms", 0) : 0;

  const std::scoped_lock lock{mutex_};
  TenantResult& result = *std::ranges::find(run.tenants, tenant, &TenantResult::name);
  if (is_served) {
    result.latencies.insert(std::ranges::upper_bound(result.latencies, latency), latency);
    result.cpu += std::chrono::milliseconds{cpu_ms};
  } else {
    ++result.refused;
  }
}

}  // namespace weft::app
