// What is fuzzed. libFuzzer (fuzzer.cc) and the seeded tests (property_test.cc) run the same checks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace weft::fuzz {

struct Subject {
  std::string name;
  /// Takes any bytes, and throws if they break a promise.
  void (*check)(std::string_view input);
  /// Inputs to start from, and pieces to put into them.
  std::vector<std::string> seeds;
  std::vector<std::string> words;
  /// Inputs that once broke a promise.
  std::vector<std::string> findings;
  /// How many mutants the seeded test tries.
  int rounds;
};

Subject cgroup_subject();
Subject client_subject();
Subject form_subject();
Subject grpc_subject();
Subject http1_subject();
Subject http2_subject();
Subject json_subject();
Subject multipart_subject();
Subject ranges_subject();
Subject routing_subject();
Subject settings_subject();

inline std::vector<Subject> subjects() {
  return {cgroup_subject(), client_subject(),  form_subject(),    grpc_subject(),
          http1_subject(),  http2_subject(),   json_subject(),    multipart_subject(),
          ranges_subject(), routing_subject(), settings_subject()};
}

/// Throws std::runtime_error.
[[noreturn]] void fail(std::string_view promise, std::string_view evidence = {});

inline void require(bool holds, std::string_view promise, std::string_view evidence = {}) {
  if (!holds) fail(promise, evidence);
}

/// As in a C++ string literal.
std::string escaped(std::string_view bytes);

/// There is always one more part than there are separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

/// Choices that depend on the input alone, so that a failure can be replayed.
std::minstd_rand random_from(std::string_view input);

/// The bytes in a few pieces, some of them tiny.
std::vector<std::string_view> cut_up(std::string_view bytes);

}  // namespace weft::fuzz
