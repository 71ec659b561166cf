#include "data/postgres/hosts.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <weft/context.h>
#include <weft/net.h>
#include <weft/postgres.h>

#include "runtime/ext/base.h"
#include "runtime/ext/socket.h"
#include "server/message/syntax.h"

namespace weft::detail::pg {
namespace {

using Settings = std::map<std::string, std::string>;

// For this long after a host has not answered, it is tried last.
constexpr Duration kTimeToAvoid = 30s;
constexpr Duration kNoticeableSilence = 500ms;

Settings settings_of(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  if (!parsed)
    throw std::invalid_argument{"the database must be a URL such as postgresql://USER:PASSWORD@HOST/NAME"};
  Settings settings;
  for (const PQconninfoOption* option = parsed.get(); option->keyword; ++option) {
    if (option->val) settings[option->keyword] = option->val;
  }
  // A service file overrides the environment variables, and only libpq reads that file.
  const bool has_service = settings.contains("service") || std::getenv("PGSERVICE") != nullptr;
  for (const PQconninfoOption* option = parsed.get(); option->keyword && !has_service; ++option) {
    if (const char* value = option->envvar ? std::getenv(option->envvar) : nullptr)
      settings.try_emplace(option->keyword, value);
  }
  // The kernel's own settings would take hours to notice a host that has vanished.
  settings.insert({{"keepalives_idle", "15"},
                   {"keepalives_interval", "5"},
                   {"keepalives_count", "3"},
                   {"fallback_application_name", "weft"}});
  settings["client_encoding"] = "UTF8";
  return settings;
}

Duration timeout_of(std::string_view text) {
  int seconds = 5;
  if (!text.empty() && std::from_chars(text.data(), end_of(text), seconds).ptr != end_of(text))
    throw std::invalid_argument{"the database's connect_timeout must be a whole number of seconds"};
  return seconds > 0 ? std::chrono::seconds{seconds} : Duration::max();
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items(std::ranges::count(list, ',') + 1);
  for (std::string& item : items) item = take_until(list, ',');
  return items;
}

std::vector<std::string> addresses_of(const Settings& settings, std::source_location where) {
  const std::string& host = settings.at("host");
  if (const std::string& given = settings.at("hostaddr");
      !given.empty() || host.empty() || host.starts_with('/') || host.starts_with('@'))
    return {given};
  std::vector<std::string> addresses;
  for (const SocketAddress& each : resolve({host}, where)) addresses.push_back(each.host());
  return addresses;
}

// The socket may change at any step, so the poller keeps no record of it.
Handle shake_hands(const Settings& settings, std::source_location where) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : settings) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  Handle handle{PQconnectStartParams(keywords.data(), values.data(), 0)};
  if (!handle) throw std::bad_alloc{};
  for (PostgresPollingStatusType step = PGRES_POLLING_WRITING;
       PQstatus(handle.get()) != CONNECTION_BAD && step != PGRES_POLLING_OK;
       step = PQconnectPoll(handle.get())) {
    const int fd = PQsocket(handle.get());
    step == PGRES_POLLING_READING ? net::wait_readable(fd, where) : net::wait_writable(fd, where);
  }
  return handle;
}

}  // namespace

Hosts::Hosts(std::string_view url) {
  // A URL that was read from a file often ends in a line break.
  while (!url.empty() && static_cast<unsigned char>(url.back()) <= ' ') url.remove_suffix(1);
  Settings settings = settings_of(std::string{trim(url)});
  timeout_ = timeout_of(settings["connect_timeout"]);
  role_ = settings["target_session_attrs"];
  const std::size_t count =
      std::max(items_of(settings["host"]).size(), items_of(settings["hostaddr"]).size());
  for (std::size_t i = 0; i < count; ++i) {
    Settings own = settings;
    for (const char* keyword : {"host", "hostaddr", "port"}) {
      const std::vector<std::string> items = items_of(settings[keyword]);
      if (items.size() != count && items.size() != 1)
        throw std::invalid_argument{"the database's lists of hosts and ports must have the same length"};
      own[keyword] = items[std::min(i, items.size() - 1)];
    }
    // A password's "/" or "@" puts a part of it here, from where it would reach metrics and errors.
    const std::string& name = own["host"];
    if (own["port"].find_first_not_of("0123456789") != name.npos ||
        (!name.starts_with('/') && name.find('@', 1) != name.npos))
      throw std::invalid_argument{"the database's URL has a bad host or port: percent-encode the password"};
    hosts_.emplace_back(std::move(own));
  }
  const Settings& first = hosts_.front().settings;
  const std::string host = first.at("host").empty() ? first.at("hostaddr") : first.at("host");
  name_ = (host.empty() ? "localhost" : host) + ":" + (first.at("port").empty() ? "5432" : first.at("port"));
}

Handle Hosts::connect(std::source_location where) {
  std::vector<Host*> order;
  order.reserve(hosts_.size());
  for (Host& host : hosts_) order.push_back(&host);
  std::ranges::stable_partition(
      order, [since = now() - kTimeToAvoid](Host* host) { return host->silent_at.load() < since; });
  std::string failures;
  for (const std::string& role :
       role_ == "prefer-standby" ? std::vector<std::string>{"standby", "any"} : std::vector{role_}) {
    for (Host* host : order) {
      if (Handle handle = try_host(*host, role, failures, where)) return handle;
    }
  }
  throw postgres::Error{postgres::Error::Kind::kUnavailable, "08001",
                        "cannot connect to PostgreSQL" + failures};
}

Handle Hosts::try_host(Host& host, const std::string& wanted_role, std::string& failures,
                       std::source_location where) const {
  Settings settings = host.settings;
  settings["target_session_attrs"] = wanted_role;
  const auto note = [&](std::string_view reason) { failures.append(": ").append(take_until(reason, '\n')); };
  const auto attempt = [&](const auto& step) -> decltype(step()) {
    const TimePoint began = now();
    try {
      return with_timeout(timeout_, step);
    } catch (const TimedOut&) {
      host.silent_at = now();
      note(settings["host"] + " did not answer in time");
    } catch (const Cancelled&) {
      // Callers with less patience than the timeout would otherwise never reach the next host.
      if (now() - began >= kNoticeableSilence) host.silent_at = now();
      throw;
    } catch (const std::system_error& error) {
      note(error.what());
    }
    return {};
  };
  for (const std::string& address : attempt([&] { return addresses_of(settings, where); })) {
    settings["hostaddr"] = address;
    Handle handle = attempt([&] { return shake_hands(settings, where); });
    if (PQstatus(handle.get()) == CONNECTION_OK) return handle;
    if (handle) note(PQerrorMessage(handle.get()));
  }
  return nullptr;
}

}  // namespace weft::detail::pg
