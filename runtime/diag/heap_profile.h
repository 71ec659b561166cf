#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/diag/symbols.h"

namespace weft::detail {

/// Where the memory that is live was allocated, estimated from samples.
struct HeapProfile {
  struct Entry {
    std::vector<Frame> stack;
    /// Empty if no request allocated it.
    std::string route;
    std::int64_t blocks = 0;
    Bytes bytes = 0;
  };

  /// The mean number of bytes from one sample to the next.
  Bytes period = 0;
  std::vector<Entry> entries;
};

/// Nothing unless the allocator is jemalloc, with profiling on. Throws std::system_error.
std::optional<HeapProfile> read_heap_profile();

}  // namespace weft::detail
