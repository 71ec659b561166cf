#include "server/message/date.h"

#include <chrono>
#include <concepts>

namespace weft::detail {

// Not gmtime_r, which takes a lock that a preempted thread may hold.
[[gnu::noinline]] void DateCache::format(std::time_t time) noexcept {
  constexpr std::string_view kDays = "SunMonTueWedThuFriSat";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";

  const std::chrono::sys_seconds moment{std::chrono::seconds{time}};
  const auto day = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{moment - day};
  const auto put = [this](std::size_t place, std::string_view text) {
    text.copy(&text_[place], text.size());
  };
  const auto put_pair = [this](std::size_t place, std::integral auto number) {
    text_[place] = static_cast<char>('0' + number / 10 % 10);
    text_[place + 1] = static_cast<char>('0' + number % 10);
  };
  put(0, "Www, DD Mmm YYYY hh:mm:ss GMT");
  put(0, kDays.substr(std::size_t{std::chrono::weekday{day}.c_encoding()} * 3, 3));
  put_pair(5, unsigned{date.day()});
  put(8, kMonths.substr(std::size_t{unsigned{date.month()} - 1} * 3, 3));
  put_pair(12, int{date.year()} / 100);
  put_pair(14, int{date.year()});
  put_pair(17, clock.hours().count());
  put_pair(20, clock.minutes().count());
  put_pair(23, clock.seconds().count());
  time_ = time;
}

}  // namespace weft::detail
