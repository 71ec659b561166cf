#include <map>
#include <string>

#include <weft/net.h>
#include <weft/redis.h>

#include "tests/data/servers.h"

namespace weft::data_test {

struct Profile {
  std::string name;
  int visits;
};

namespace {

using redis::Client;

TEST(Redis, RepliesBecomeTheTypesThatAreAskedFor) {
  on_fiber([] {
    const Client cache{redis_url()};
    cache.command("FLUSHDB");
    const std::string odd = std::string{"a\0\r\n$1\r\n\"é", 11} + std::string(1 << 20, 'x');
    cache.command("SET", odd, odd);
    EXPECT_TRUE(cache.command<std::string>("GET", odd) == odd);
    EXPECT_EQ(cache.command<std::optional<std::string>>("GET", "none"), std::nullopt);
    EXPECT_THROW(cache.command<std::string>("GET", "none"), redis::Error);
    EXPECT_EQ(cache.command<int>("RPUSH", "list", std::vector{1, 2, 300}), 3);
    EXPECT_EQ(cache.command<std::vector<int>>("LRANGE", "list", 0, -1), (std::vector{1, 2, 300}));
    EXPECT_THROW(cache.command<std::uint8_t>("LINDEX", "list", 2), redis::Error);
    EXPECT_EQ(error_of<redis::Error>([&] { cache.command("GET", "list"); }).code(), "WRONGTYPE");
    EXPECT_THAT(error_of<redis::Error>([&] { cache.command("NOPE", "s3cret"); }).what(),
                ::testing::Not(HasSubstr("s3cret")));
    cache.command("HSET", "ada", Profile{"Ada", 3});
    EXPECT_EQ(cache.command<Profile>("HGETALL", "ada").visits, 3);
    for (const char* name : {"MULTI", "select", "SUBSCRIBE", "WATCH"})
      EXPECT_THROW(cache.command(name, 1), std::logic_error) << name;
  });
}

TEST(Redis, EachReplyReachesItsCallerUnderCancellation) {
  on_fiber([] {
    const Client cache{redis_url()};
    crowd(40, [&](int fiber, std::mt19937& random) {
      for (int i = 0; i < 200; ++i)
        maybe_cancelled(random, 1ms,
                        [&] { EXPECT_EQ(cache.command<int>("ECHO", fiber * 1000 + i), fiber * 1000 + i); });
    });
  });
}

TEST(Redis, ABlockingCommandHoldsUpNoOtherAndEndsWithItsCaller) {
  on_fiber([] {
    const Client cache{redis_url()};
    const auto await_blocked = [&](const char* count) {
      eventually([&] {
        return cache.command<std::string>("INFO", "clients").find(std::string{"blocked_clients:"} + count) !=
               std::string::npos;
      });
    };
    {
      TaskGroup group;
      group.spawn([&] { cache.command("BLPOP", "jobs", 0); });
      await_blocked("1");
    }
    await_blocked("0");
    cache.command("RPUSH", "jobs", "one");
    EXPECT_EQ(cache.command<std::vector<std::string>>("BLPOP", "jobs", 0).at(1), "one");
  });
}

TEST(Redis, AWatchedKeyLosesNoUpdate) {
  on_fiber([] {
    const Client cache{redis_url(), {.connections = 4}};
    cache.command("SET", "count", 0);
    const auto add_one = [](redis::Transaction& own) {
      own.command("WATCH", "count");
      own.queue("SET", "count", own.command<int>("GET", "count") + 1);
    };
    crowd(8, [&](int, std::mt19937&) {
      for (int done = 0; done < 10;) done += cache.transaction(add_one) ? 1 : 0;
    });
    EXPECT_EQ(cache.command<int>("GET", "count"), 80);
  });
}

TEST(Redis, ACacheLoadsWhatItLacksAndDoesWithoutItsServer) {
  on_fiber([] {
    int loads = 0;
    const auto visits = [&](const Client& cache) {
      return cache.cached("profile", std::chrono::hours{1}, [&] { return Profile{"Ada", ++loads}; }).visits;
    };
    const Client cache{redis_url()};
    cache.command("SET", "profile", R"({"name":"of an older release"})");
    EXPECT_EQ(visits(cache), 1);
    EXPECT_EQ(visits(cache), 1);
    EXPECT_GT(cache.command<int>("TTL", "profile"), 0);
    EXPECT_EQ(visits(Client{"unix:/nonexistent"}), 2);
    EXPECT_EQ(cache.cached("absent", std::chrono::hours{1}, [] { return std::optional<int>{}; }),
              std::nullopt);
    EXPECT_EQ(cache.command<int>("EXISTS", "absent"), 0);
  });
}

TEST(Redis, OnlyABlockingCommandOutwaitsASilentServer) {
  on_fiber([] {
    const net::Listener silent{"127.0.0.1:0"};
    const Client cache{"redis://" + silent.address(), {.timeout = std::chrono::milliseconds{20}}};
    EXPECT_THROW(cache.command("GET", "k"), redis::Error);
    EXPECT_THROW(cache.transaction([](redis::Transaction& own) { own.command("WATCH", "k"); }), redis::Error);
    EXPECT_THROW(with_timeout(std::chrono::milliseconds{200}, [&] { cache.command("BLPOP", "k", 0); }),
                 TimedOut);
  });
}

TEST(Redis, ASubscriberHearsItsChannelsAndIsToldOfAGap) {
  on_fiber([] {
    const Client cache{redis_url()};
    redis::Subscription news = cache.subscribe_to_patterns({"news.*"});
    cache.command("PUBLISH", "news.yarn", "in stock");
    const redis::Message message = news.receive();
    EXPECT_EQ(message.channel + ": " + message.payload, "news.yarn: in stock");
    cache.command("CLIENT", "KILL", "TYPE", "pubsub");
    EXPECT_THROW(news.receive(), redis::Error);
  });
}

}  // namespace
}  // namespace weft::data_test
