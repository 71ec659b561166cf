// Sessions: what one caller's statements may and may not do to another's.
#include <atomic>
#include <string>

#include <weft/postgres.h>

#include "tests/data/servers.h"

namespace weft::data_test {
namespace {

using postgres::Database;
using postgres::Transaction;
using PgError = postgres::Error;

int count_active(const Database& observer, const char* pattern) {
  return observer
      .query<int>("select count(*) from pg_stat_activity where state = 'active' and query ~ $1", pattern)
      .at(0);
}

int backend_of(const Database& db) { return db.query<int>("select pg_backend_pid()").at(0); }

TEST(Postgres, AnErrorHasItsCodeAndLeavesThePoolUsable) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    db.execute("drop table if exists keys; create table keys (id int constraint one_each unique)");
    EXPECT_EQ(db.execute("insert into keys values ($1), ($2)", 1, 2), 2U);
    const auto duplicate = error_of<PgError>([&] { db.execute("insert into keys values ($1), ($2)", 3, 1); });
    EXPECT_EQ(duplicate.sqlstate(), "23505");
    EXPECT_EQ(duplicate.constraint(), "one_each");
    EXPECT_EQ(error_of<PgError>([&] { db.execute("selekt 1"); }).sqlstate(), "42601");
    EXPECT_THROW(db.query_one<int>("select id from keys"), PgError);
    EXPECT_EQ(db.query_one<int>("select id from keys where id = $1", 3), std::nullopt);
    db.execute("alter table keys alter id type bigint");  // The prepared statement's result changes type.
    EXPECT_EQ(db.query_one<int>("select id from keys where id = $1", 2), 2);
  });
}

TEST(Postgres, ATransactionCommitsOrRollsBack) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    db.execute("drop table if exists steps; create table steps (n int)");
    EXPECT_EQ(
        db.transaction([](Transaction& own) { return own.execute("insert into steps values ($1)", 1); }), 1U);
    const auto throws = [](Transaction& own) {
      own.execute("insert into steps values ($1)", 2);
      throw std::range_error("no");
    };
    EXPECT_THROW(db.transaction(throws), std::range_error);
    // The server answers this one's COMMIT by rolling back, with no error.
    const auto hides_its_error = [](Transaction& own) {
      own.execute("insert into steps values ($1)", 3);
      error_of<PgError>([&] { own.execute("select 1 / 0"); });
    };
    EXPECT_THROW(db.transaction(hides_its_error), PgError);
    const auto ends_itself = [](Transaction& own) {
      error_of<std::logic_error>([&] { own.execute("insert into steps values (4); rollback"); });
    };
    EXPECT_THROW(db.transaction(ends_itself), PgError);
    EXPECT_EQ(db.query<int>("select n from steps"), std::vector{1});
  });
}

TEST(Postgres, TransfersKeepTheirSumUnderCancellation) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 4, .max_wait = Duration::max()}};
    db.execute(
        "drop table if exists accounts; create table accounts as select generate_series(0, 9) id, 0 n");
    std::atomic<int> committed{0};
    crowd(16, [&](int, std::mt19937& random) {
      for (int i = 0; i < 25; ++i) {
        maybe_cancelled(random, 20ms, [&] {
          db.transaction([&](Transaction& own) {
            own.execute("update accounts set n = n + 1 where id = $1", random() % 5);
            own.execute("update accounts set n = n - 1 where id = $1", 5 + random() % 5);
          });
          ++committed;
        });
      }
    });
    EXPECT_EQ(db.query_one<int>("select sum(n) from accounts"), 0);
    EXPECT_EQ(db.query_one<int>("select sum(n) from accounts where id < 5"), committed.load());
  });
}

TEST(Postgres, EachReplyReachesItsCallerBesideCancellationsAndErrors) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 8, .max_wait = Duration::max()}};
    crowd(40, [&](int fiber, std::mt19937& random) {
      for (int i = 0; i < 150; ++i) {
        const int value = fiber * 1000 + i;
        const auto divide = [&](int by) { return db.query_one<int>("select $1::int / $2::int", value, by); };
        maybe_cancelled(random, 3ms, [&] {
          if (random() % 200 == 0)
            EXPECT_EQ(error_of<PgError>([&] { divide(0); }).sqlstate(), "22012");
          else
            EXPECT_EQ(divide(1), value);
        });
      }
    });
  });
}

TEST(Postgres, SettingsAndLocksReachNoOtherCaller) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 6, .max_wait = Duration::max()}};
    crowd(6, [&](int fiber, std::mt19937&) {
      for (int i = 0; i < 20; ++i) {
        db.transaction([](Transaction& own) { own.execute("set work_mem = '77MB'"); });
        db.execute("select set_config('work_mem', '77MB', false), pg_advisory_lock($1)", fiber * 100 + i);
        EXPECT_NE(db.query_one<std::string>("show work_mem"), "77MB");
      }
    });
    eventually(
        [&] { return db.query_one<int>("select count(*) from pg_locks where locktype = 'advisory'") == 0; });
  });
}

TEST(Postgres, AnErrorQuotesNoValueOrPassword) {
  on_fiber([] {
    const Database db{postgres_url()};
    const auto keeps_it = ::testing::Not(HasSubstr("s3"));
    EXPECT_THAT(error_of<PgError>([&] { db.execute("select $1::uuid", "s3cret"); }).what(), keeps_it);
    for (const char* url : {"postgresql://app:s3/cret@db/shop", "postgresql://app:p@s3cret@db/shop"})
      EXPECT_THAT(error_of<std::invalid_argument>([&] { const Database refused{url}; }).what(), keeps_it);
  });
}

TEST(Postgres, AnAnswerOfAnySizeArrives) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    for (int rows = 1; rows < 30; ++rows)
      EXPECT_EQ(
          db.query<std::string>("select repeat('x', 3000) from generate_series(1, $1::int)", rows).size(),
          rows);
  });
}

TEST(Postgres, AStreamGivesEveryRowOrEndsEarly) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    int last = 0;
    for (const int n : db.stream<int>("select generate_series(1, $1::int)", 5000)) ASSERT_EQ(n, ++last);
    EXPECT_EQ(last, 5000);
    EXPECT_EQ(*db.stream<int>("select generate_series(1, 2000000000)").begin(), 1);
    EXPECT_EQ(db.query_one<int>("select 7"), 7);
  });
}

TEST(PostgresSession, AStreamThatIsLeftEarlyEndsItsQuery) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    const Database observer{postgres_url()};
    {
      auto rows = db.stream<int>("select generate_series(1, 50000) union all select 0 from pg_sleep(600)");
      auto row = rows.begin();
      EXPECT_EQ(*row, 1);
      eventually([&] { return count_active(observer, "^select generate_series") == 1; });
    }
    eventually([&] { return count_active(observer, "^select generate_series") == 0; });
    EXPECT_EQ(db.query_one<int>("select 7"), 7);
  });
}

TEST(PostgresSession, CancellationReachesTheServerAndKeepsTheConnection) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    const Database observer{postgres_url()};
    const int backend = backend_of(db);
    for (int i = 0; i < 5; ++i) {
      {
        TaskGroup sleeper;
        sleeper.spawn([&] { db.execute("select pg_sleep(600)"); });
        eventually([&] { return count_active(observer, "^select pg_sleep") == 1; });
      }
      EXPECT_EQ(db.query_one<int>("select pg_backend_pid() from pg_sleep(0.01)"), backend);
    }
  });
}

TEST(PostgresSession, NothingIsLeftForTheNextCaller) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    for (const char* text :
         {"BEGIN", " /* a */ start transaction", "set search_path = ''", "listen a", "select 1; begin"})
      EXPECT_THROW(db.execute(text), std::logic_error) << text;
    db.execute("select pg_advisory_lock($1)", 1);
    EXPECT_EQ(db.query_one<int>("select count(*) from pg_locks where locktype = 'advisory'"), 0);
    db.execute("select set_config('work_mem', '77MB', false)");
    EXPECT_NE(db.query_one<std::string>("show work_mem"), "77MB");
    db.transaction([](Transaction& own) {
      own.execute("set work_mem = '77MB'");
      EXPECT_EQ(own.query_one<std::string>("show work_mem"), "77MB");
    });
    EXPECT_NE(db.query_one<std::string>("show work_mem"), "77MB");
  });
}

TEST(PostgresSession, QuickReadsGoOnBesideOneThatWaitsForALock) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 8, .max_wait = Duration::max()}};
    const Database other{postgres_url()};
    other.execute("drop table if exists locked; create table locked as select 1 n");
    const auto read_locked = [&] { EXPECT_EQ(db.query_one<int>("select n from locked"), 1); };
    const auto read_quickly = [&](int fiber, std::mt19937&) {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(db.query_one<int>("select $1::int", fiber), fiber);
    };
    for (int i = 0; i < 50; ++i) read_locked();
    TaskGroup waiter;
    other.transaction([&](Transaction& own) {
      own.execute("lock table locked");
      crowd(16, [&](int fiber, std::mt19937& random) {
        read_quickly(fiber, random);
        if (fiber == 0) waiter.spawn(read_locked);
        read_quickly(fiber, random);
      });
    });
    waiter.wait();
  });
}

TEST(PostgresSession, AWriteWhoseConnectionBreaksIsNotSentAgain) {
  on_fiber([] {
    const Database db{postgres_url(), {.connections = 1}};
    db.execute("drop sequence if exists tries; create sequence tries");
    const auto lost = error_of<PgError>(
        [&] { db.execute("select nextval('tries'), pg_terminate_backend(pg_backend_pid())"); });
    EXPECT_EQ(lost.kind(), PgError::Kind::kOutcomeUnknown);
    EXPECT_EQ(db.query_one<int>("select nextval('tries')"), 2);
  });
}

TEST(PostgresSession, AListenerHearsItsChannelAndIsToldOfAGap) {
  on_fiber([] {
    const Database db{postgres_url()};
    const std::string channel = "Odd \"name\"; --";
    postgres::Listener listener = db.listen(channel);
    db.execute("select pg_notify($1, $2)", channel, "Zoë");
    EXPECT_EQ(listener.receive().payload, "Zoë");
    db.execute("select pg_terminate_backend(pid) from pg_stat_activity where query ~* '^listen'");
    EXPECT_THROW(listener.receive(), PgError);
  });
}

}  // namespace
}  // namespace weft::data_test
