// jemalloc's manual describes the text that is read here, under "Heap profile format".
#include "runtime/diag/heap_profile.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "runtime/account/cpu_account.h"
#include "runtime/base/allocator.h"

namespace weft::detail {
namespace {

// Those of a sample that was taken before any runtime existed end without a tag.
HeapProfile::Entry entry_of(const std::string& line) {
  std::istringstream words{line.substr(1)};
  words >> std::hex;
  std::vector<std::uintptr_t> addresses{std::istream_iterator<std::uintptr_t>{words}, {}};
  HeapProfile::Entry entry;
  if (const CpuAccount* account = addresses.empty() ? nullptr : CpuAccount::at(addresses.back())) {
    entry.route = account->name();
    addresses.pop_back();
  }
  // The calls up to the allocator's entry are the sampler's own.
  const auto entered = std::find_if(addresses.rbegin(), addresses.rend(), allocator::contains).base();
  CallStack stack;
  for (auto each = entered; each != addresses.end() && stack.size < stack.frames.size(); ++each) {
    if (*each != 0) stack.frames[stack.size++] = *each - 1;
  }
  entry.stack = symbolize(stack);
  if (!entry.stack.empty() && entry.stack.front().function.starts_with("__wrap_"))
    entry.stack.erase(entry.stack.begin());
  return entry;
}

}  // namespace

std::optional<HeapProfile> read_heap_profile() {
  const std::optional<std::string> text = allocator::read_profile();
  if (!text) return std::nullopt;
  std::istringstream lines{*text};
  HeapProfile profile;
  lines.ignore(std::ssize(*text), '/') >> profile.period;
  for (std::string line; std::getline(lines, line) && line != "MAPPED_LIBRARIES:";) {
    if (!line.starts_with('@')) continue;
    std::string all_threads;
    double blocks = 0;
    char colon = 0;
    double bytes = 0;
    if (!(lines >> all_threads >> blocks >> colon >> bytes) || blocks == 0) continue;
    // A block is sampled with a probability that rises with its size.
    const double probability = -std::expm1(-bytes / blocks / static_cast<double>(profile.period));
    HeapProfile::Entry& entry = profile.entries.emplace_back(entry_of(line));
    entry.blocks = std::llround(blocks / probability);
    entry.bytes = std::llround(bytes / probability);
  }
  return profile;
}

}  // namespace weft::detail
