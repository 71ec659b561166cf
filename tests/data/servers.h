// What the tests of the database clients share.
#pragma once

#include <chrono>
#include <cstdlib>
#include <random>
#include <source_location>

#include <gmock/gmock.h>

#include <weft/weft.h>

#include "tests/procs.h"
#include "tests/wait.h"

namespace weft::data_test {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

inline const char* postgres_url() { return std::getenv("DATABASE_URL"); }
inline const char* redis_url() { return std::getenv("REDIS_URL"); }

template <class Fn>
void on_fiber(Fn fn) {
  run({.procs = test_procs()}, fn);
}

template <class Condition>
void eventually(Condition condition, std::source_location where = std::source_location::current()) {
  poll_until(condition, [] { sleep_for(1ms); }, where);
}

/// Calls `fn` on `count` fibers at once, each with its number and a generator seeded by it.
template <class Fn>
void crowd(int count, Fn fn) {
  TaskGroup group;
  for (int i = 0; i < count; ++i) {
    group.spawn([&, i] {
      std::mt19937 random(i);
      fn(i, random);
    });
  }
  group.wait();
}

/// One call in four gets a deadline of up to `longest`.
template <class Fn>
void maybe_cancelled(std::mt19937& random, std::chrono::microseconds longest, Fn fn) {
  try {
    random() % 4 == 0 ? with_timeout(std::chrono::microseconds(random() % longest.count()), fn) : fn();
  } catch (const TimedOut&) {
    return;
  }
}

template <class Error, class Fn>
Error error_of(Fn fn) {
  try {
    fn();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("nothing was thrown");
}

}  // namespace weft::data_test
