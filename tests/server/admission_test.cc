// Admission and tenants, at one processor. Handlers compute until the test lets them stop.
#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <mutex>
#include <vector>

#include <gmock/gmock.h>

#include <weft/pool.h>
#include <weft/tenant.h>

#include "runtime/ext/diagnostics.h"
#include "server/admin/tenant_metrics.h"
#include "server/metrics/exposition.h"
#include "tests/server/site.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using detail::RefusalCause;
using ::testing::HasSubstr;

void compute_for(Duration cost) {
  const auto cpu = [] { return detail::read_clock(CLOCK_THREAD_CPUTIME_ID); };
  for (const Duration end = cpu() + cost; cpu() < end;) {
  }
}

/// One route, which is known to be costly. The target's query chooses what a request does.
class Admission : public OverEachProtocol {
 protected:
  ~Admission() override { stop = true; }

  void start(const ServerOptions& options = {.max_queue_time = std::nullopt},
             const RouteOptions& route = {}) {
    const auto handler = [this](Request& request, Response&) {
      const Tenant tenant{request.query("tenant").value_or("")};
      ++started;
      if (request.query("hold")) {
        while (!stop) {
        }
      } else if (request.query("custom")) {
        custom(request);
      } else {
        compute_for(15ms);
      }
    };
    max_wait = options.max_queue_time;
    site.emplace(GetParam(), only(handler, route), options, 1);
  }

  /// Makes a request's usual cost so high that one which holds the processor does not overrun during the
  /// test.
  void teach_cost() {
    load().tenants_history.note_finished({.cpu = 4s});
    load().group.history.note_finished({.cpu = 4s});
  }
  detail::Workload& load() { return site->runtime().scheduler().tenants().workload("/", "GET", max_wait); }

  Task<int> ask(std::string target) {
    return async([this, target = std::move(target)] { return site->visit()->get(target).status; });
  }
  Task<int> hold(const std::string& more = {}) {
    const int before = started;
    Task<int> holder = ask("/?hold" + more);
    wait_until([&] { return started > before; });
    return holder;
  }

  std::atomic<bool> stop{false};
  std::atomic<int> started{0};
  std::function<void(Request&)> custom;
  std::optional<Duration> max_wait;
  std::optional<Site> site;
};
WEFT_RUN_OVER_EACH_PROTOCOL(Admission);

TEST_P(Admission, RequestsWaitUnstartedAndFinishInArrivalOrder) {
  std::vector<std::string> order;
  custom = [&](Request& request) { order.emplace_back(*request.query("custom")); };
  start();
  teach_cost();
  Task<int> holder = hold();
  std::vector<Task<int>> waiting;
  for (int i = 0; i < 3; ++i) {
    waiting.push_back(ask("/?custom=" + std::to_string(i)));
    wait_until([&] { return load().queued + started == i + 2; });
  }
  EXPECT_EQ(started, 1);
  stop = true;
  for (Task<int>& each : waiting) EXPECT_EQ(each.get(), 200);
  EXPECT_THAT(order, ::testing::ElementsAre("0", "1", "2"));
}

TEST_P(Admission, ARequestGoesToTheBackgroundOnlyIfItsRouteStillSeemsCostlyWhenItStarts) {
  std::array<bool, 2> were_in_background{};
  std::atomic<std::size_t> ran{0};
  custom = [&](Request&) {
    detail::JobHistory& history = load().group.history;
    const detail::RuntimeSection section;
    were_in_background.at(ran++) = detail::is_background();
    for (int i = 0; i < 1000; ++i) history.note_finished({});
  };
  start();
  teach_cost();
  Task<int> holder = hold();
  Task<int> first = ask("/?custom");
  Task<int> second = ask("/?custom");
  wait_until([&] { return load().queued == 2; });
  stop = true;
  EXPECT_EQ(first.get(), 200);
  EXPECT_EQ(second.get(), 200);
  EXPECT_THAT(were_in_background, ::testing::ElementsAre(true, false));
}

TEST_P(Admission, ARequestWhoseClientGoesWhileItWaitsIsNeverStarted) {
  start();
  teach_cost();
  Task<int> holder = hold();
  {
    const Task<int> leaving = ask("/");
    wait_until([&] { return load().queued == 1; });
  }
  wait_until([&] { return site->count("/", 499) == 1; });
  EXPECT_EQ(started, 1);
  stop = true;
}

TEST_P(Admission, ARouteThatIgnoresHangUpsStartsItAllTheSame) {
  start({.max_queue_time = std::nullopt}, {.cancel_on_hang_up = false});
  teach_cost();
  Task<int> holder = hold();
  {
    const Task<int> leaving = ask("/");
    wait_until([&] { return load().queued == 1; });
  }
  stop = true;
  wait_until([&] { return started == 2; });
}

TEST_P(Admission, ARequestWhoseDeadlinePassesWhileItWaitsGetsA504Unstarted) {
  start({.max_queue_time = std::nullopt}, {.timeout = 200ms});
  teach_cost();
  Task<int> holder = hold();
  EXPECT_EQ(ask("/").get(), 504);
  EXPECT_EQ(started, 1);
  stop = true;
}

TEST_P(Admission, ARequestMayWaitForALaterOneOnItsRoute) {
  custom = [&](Request&) {
    compute_for(15ms);
    EXPECT_EQ(site->visit()->get("/").status, 200);
  };
  start();
  teach_cost();
  EXPECT_EQ(ask("/?custom").get(), 200);
}

TEST_P(Admission, AnAdmittedRequestResumesAheadOfUnstartedOnes) {
  Channel<bool> resume{1};
  custom = [&](Request&) {
    resume.receive();
    compute_for(15ms);
    EXPECT_EQ(started, 2);
  };
  start();
  teach_cost();
  Task<int> sleeper = ask("/?custom");
  wait_until([&] { return started == 1; });
  Task<int> holder = hold();
  Task<int> later = ask("/");
  wait_until([&] { return load().queued == 1; });
  resume.send(true);
  EXPECT_EQ(sleeper.get(), 200);
  stop = true;
}

TEST_P(Admission, ARequestThatResumesWaitsBehindAnOlderOneThatComputes) {
  Channel<bool> resume_older{1};
  Channel<bool> resume_later{1};
  custom = [&](Request& request) {
    if (request.query("custom") == "later") {
      resume_later.receive();
      EXPECT_TRUE(stop) << "it has overtaken the older request";
      return;
    }
    resume_older.receive();
    for (++started; !stop;) {
    }
  };
  start();
  teach_cost();
  Task<int> older = ask("/?custom=older");
  wait_until([&] { return started == 1; });
  Task<int> later = ask("/?custom=later");
  wait_until([&] { return started == 2; });
  resume_older.send(true);
  wait_until([&] { return started == 3; });
  const Task<int> unstarted = ask("/");
  wait_until([&] { return load().queued == 1; });
  resume_later.send(true);
  EXPECT_EQ(site->visit()->get("/missing").status, 404) << "by now, all fresh work has run";
  stop = true;
  EXPECT_EQ(later.get(), 200);
}

TEST_P(Admission, TheHolderOfALockRunsAheadOfAnOlderRequest) {
  Mutex mutex;
  std::atomic<bool> is_locked{false};
  Channel<bool> resume{1};
  custom = [&](Request& request) {
    if (request.query("custom") == "older") {
      resume.receive();
      for (++started; !stop;) {
      }
      return;
    }
    const std::scoped_lock guard{mutex};
    for (is_locked = true; started < 3;) {
    }
    compute_for(50ms);
  };
  start();
  teach_cost();
  Task<int> older = ask("/?custom=older");
  wait_until([&] { return started == 1; });
  Task<int> owner = ask("/?custom=owner");
  wait_until([&] { return is_locked.load(); });
  resume.send(true);
  async([&] { const std::scoped_lock guard{mutex}; }).get();
  stop = true;
  EXPECT_EQ(owner.get(), 200);
}

TEST_P(Admission, ANoisyTenantIsRefusedWhileAQuietOneIsServed) {
  start({.max_queue_time = 1s});
  teach_cost();
  Task<int> holder = hold("&tenant=noisy");
  const auto client = site->visit();
  const TimePoint asked = now();
  EXPECT_EQ(client->get("/?tenant=noisy").status, 503);
  EXPECT_GE(now() - asked, 1s) << "it was refused before it had waited";
  EXPECT_EQ(site->refusals(RefusalCause::kQueueTime), 1U);
  EXPECT_EQ(client->get("/?tenant=quiet").status, 200) << "a refusal must leave the connection open";
  stop = true;
}

TEST_P(Admission, AWaitForAPoolIsNotBlamedOnTheCpu) {
  const Pool<int> pool{[] { return std::make_unique<int>(); }, {.size = 1, .max_wait = 1ms}};
  custom = [&](Request&) {
    const auto held = pool.acquire();
    static_cast<void>(pool.acquire());
  };
  start();
  EXPECT_EQ(site->visit()->get("/?custom").status, 503);
  EXPECT_EQ(site->refusals(RefusalCause::kPool), 1U);
  EXPECT_EQ(site->refusals(RefusalCause::kQueueTime), 0U);
}

TEST_P(Admission, ACostlyMethodDoesNotHoldUpAnotherOnItsPath) {
  start();
  teach_cost();
  Task<int> holder = hold();
  const Task<int> waiting = ask("/");
  wait_until([&] { return load().queued == 1; });
  EXPECT_EQ(site->visit()->post("/", "").status, 200);
  EXPECT_EQ(load().queued, 1);
  stop = true;
}

TEST_P(Admission, AHelperWaitsForItsTurnWithoutAThread) {
  constexpr int kHelpers = 100;
  std::atomic<bool> has_begun{false};
  custom = [&](Request&) {
    TaskGroup helpers;
    for (int i = 0; i < kHelpers; ++i) {
      helpers.spawn([&] {
        for (has_begun = true; !stop;) {
        }
      });
    }
    helpers.wait();
  };
  start();
  teach_cost();
  Task<int> parent = ask("/?custom");
  wait_until([&] { return load().group.started() >= kHelpers - 1 && has_begun; });
  EXPECT_LT(site->runtime().scheduler().dispatcher().counts().threads, 10);
  stop = true;
  EXPECT_EQ(parent.get(), 200);
}

TEST_P(Admission, BlockingCallsAreChargedToTheirRequestsTenant) {
  custom = [](Request&) { blocking([] { compute_for(30ms); }); };
  start();
  EXPECT_EQ(ask("/?custom&tenant=acme").get(), 200);
  EXPECT_GE(site->runtime().scheduler().tenants().take_usage().at(0).cpu, 30ms);
}

TEST_P(Admission, HelpersAreChargedToTheirRequestsTenant) {
  custom = [](Request&) { async([] { compute_for(30ms); }).get(); };
  start();
  EXPECT_EQ(ask("/?custom&tenant=acme").get(), 200);
  const auto usage = site->runtime().scheduler().tenants().take_usage();
  ASSERT_EQ(usage.size(), 1U);
  EXPECT_EQ(usage[0].name, "acme");
  EXPECT_GE(usage[0].cpu, 29ms);
}

TEST(Admissions, EarlierPipelinedResponsesAreSentWhileARequestWaits) {
  std::atomic<bool> stop{false};
  Router routes;
  routes.get("/light", [](Request&, Response&) {}).get("/", [&](Request&, Response&) {
    while (!stop) {
    }
  });
  TestServer server{routes, {.max_queue_time = std::nullopt}, 1};
  RawClient holder = server.connect();
  holder.send(RawClient::request("GET", "/"));
  const detail::Workload& costly = server.runtime().scheduler().tenants().workload("/", "GET", std::nullopt);
  wait_until([&] { return costly.group.history.run() >= detail::policy::kShortRun; });
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/light") + RawClient::request("GET", "/"));
  EXPECT_EQ(client.receive().status, 200);
  stop = true;
}

TEST(Admissions, ABlockingRouteIsRefusedBeforeItTakesTheLastThreads) {
  std::mutex obstacle;
  std::unique_lock closed{obstacle};
  Router routes;
  routes.get("/light", [](Request&, Response&) {}).get("/", [&](Request&, Response&) {
    const std::scoped_lock wait{obstacle};
  });
  Runtime runtime{{.procs = 1, .max_threads = 12}};
  Server server{"127.0.0.1:0", routes, {.max_queue_time = 1h}};
  const Task<void> running = runtime.async([&] { server.run(); });
  const auto refusals = [&] {
    return detail::read_stats(server).refusals.at(static_cast<std::size_t>(RefusalCause::kThreads));
  };

  std::vector<RawClient> clients;
  while (refusals() == 0) {
    clients.emplace_back(server.address()).send(RawClient::request("GET", "/"));
    wait_until([&] {
      return refusals() > 0 || std::cmp_equal(detail::read_stats(runtime).workers.blocked, clients.size());
    });
  }
  EXPECT_GE(clients.size(), 8U);
  EXPECT_EQ(clients.back().receive().status, 503);
  EXPECT_EQ(RawClient{server.address()}.get("/light").status, 200);
  closed.unlock();
  EXPECT_EQ(clients.front().receive().status, 200);
}

TEST(Tenants, OutsideARequestDoNothingButCheckTheirWeight) {
  weft::run([] {
    const Tenant tenant{"acme"};
    EXPECT_THROW(const Tenant tenant("acme", {.weight = 0}), std::invalid_argument);
  });
}

TEST(TenantMetrics, ShowTheBusiestAndNoCounterFalls) {
  detail::TenantMetrics metrics;
  const auto scrape = [&](const std::string& prefix, Duration cpu) {
    std::vector<detail::TenantUsage> usage(100, {.cpu = cpu});
    for (std::size_t i = 0; i < usage.size(); ++i) usage[i].name = prefix + std::to_string(i);
    usage[0].cpu *= 2;
    metrics.add(usage);
    detail::Exposition out;
    metrics.collect(out);
    std::string text = std::move(out).to_text();
    EXPECT_EQ(std::ranges::count(text, '{'), 3 * (detail::TenantMetrics::kMaxShown + 1));
    return text;
  };
  EXPECT_THAT(scrape("a", 1s), HasSubstr("cpu_seconds_total{tenant=\"a0\"} 2\n"));
  const std::string second = scrape("\xff\n", 10s);
  EXPECT_THAT(second, HasSubstr("cpu_seconds_total{tenant=\"%FF%0A0\"} 20\n"));
  EXPECT_THAT(second, HasSubstr("cpu_seconds_total{tenant=\"other\"} 748\n"));
  EXPECT_THAT(scrape("a", 100s), HasSubstr("cpu_seconds_total{tenant=\"a0\"} 202\n"));
}

}  // namespace
}  // namespace weft::http
