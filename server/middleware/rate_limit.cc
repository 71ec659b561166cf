#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>

#include <weft/http/middleware.h>
#include <weft/sync.h>

namespace weft::detail {
namespace {

// One IPv6 client usually has a whole /64 to choose from.
std::string network_of(std::string address) {
  in6_addr bytes{};
  if (inet_pton(AF_INET6, address.c_str(), &bytes) != 1 || IN6_IS_ADDR_V4MAPPED(&bytes)) return address;
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes / 2};
}

/// The generic cell rate algorithm, in a set-associative table. A full set forgets the key that has used the
/// least of its burst, so a flood of new keys does not free one that is being limited.
class RateTable {
 public:
  explicit RateTable(const http::RateLimitOptions& options)
      : interval_(
            std::chrono::duration_cast<Duration>(std::chrono::duration<double>{1 / options.per_second})),
        tolerance_(interval_ * (options.burst - 1)),
        sets_((options.max_keys + kWays - 1) / kWays) {}

  /// Zero if the request may go on, and otherwise how long until one may.
  Duration take(std::string key) {
    const std::size_t hash = std::hash<std::string>{}(key.insert(0, salt_));
    Set& set = sets_[hash % sets_.size()];
    const std::scoped_lock guard{locks_[hash % sets_.size() % locks_.size()]};
    auto entry = std::ranges::find(set, hash, &Entry::hash);
    if (entry == set.end()) *(entry = std::ranges::min_element(set, {}, &Entry::full_at)) = {hash};
    const TimePoint time = now();
    const TimePoint full_at = std::max(entry->full_at, time);
    if (full_at - time > tolerance_) return full_at - time - tolerance_;
    entry->full_at = full_at + interval_;
    return {};
  }

 private:
  static constexpr std::size_t kWays = 8;

  struct Entry {
    std::size_t hash = 0;
    /// When the key has its whole burst again.
    TimePoint full_at = TimePoint::min();
  };
  using Set = std::array<Entry, kWays>;

  const Duration interval_;
  const Duration tolerance_;
  const std::string salt_ = std::to_string(std::random_device{}());
  std::vector<Set> sets_;
  std::array<Mutex, 16> locks_;
};

}  // namespace
}  // namespace weft::detail

namespace weft::http {

Middleware rate_limit(RateLimitOptions options) {
  constexpr double kYear = 365 * 86'400;
  if (!(options.per_second > 0 && options.per_second <= 1e9) || options.burst < 1 || options.max_keys < 1 ||
      options.burst / options.per_second > kYear) {
    throw std::invalid_argument(
        "a rate limit needs a positive per_second, burst and max_keys, and a burst that refills within a "
        "year");
  }
  if (!options.key)
    options.key = [](Request& request) { return detail::network_of(request.client_address()); };
  return [table = std::make_shared<detail::RateTable>(options), key = options.key](
             Request& request, Response& response, const Handler& next) {
    const Duration wait = table->take(key(request));
    if (wait == Duration::zero()) return next(request, response);
    response.header("Retry-After", std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count()));
    throw Error{429, "There have been too many requests. Try again later."};
  };
}

}  // namespace weft::http
