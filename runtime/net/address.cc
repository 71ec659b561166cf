#include "runtime/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <charconv>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <weft/channel.h>
#include <weft/fiber.h>

#include "runtime/sched/scheduler.h"

namespace weft::detail {
namespace {

class ResolverCategory final : public std::error_category {
  const char* name() const noexcept override { return "getaddrinfo"; }
  std::string message(int code) const override { return gai_strerror(code); }
};

struct Lookup {
  std::vector<SocketAddress> addresses;
  std::error_code error;
};

Lookup look_up(const std::string& host, int flags) {
  static const ResolverCategory category;
  const addrinfo hints{
      .ai_flags = flags | AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int status = getaddrinfo(host.c_str(), "0", &hints, &first);
  if (status != 0) return {{}, status == EAI_SYSTEM ? last_error() : std::error_code{status, category}};

  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
  Lookup lookup;
  for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
    std::memcpy(&lookup.addresses.emplace_back().v6, entry->ai_addr, entry->ai_addrlen);
  }
  return lookup;
}

/// One look-up of a name, for all who ask while it is under way. So a slow name holds one of the resolver's
/// threads, and not all of them.
struct SharedLookup {
  Lookup result{{}, std::make_error_code(std::errc::resource_unavailable_try_again)};
  /// It is closed once `result` is final.
  const Channel<bool> pending;
};

/// By the resolver's pool, which stands for its runtime, and the name.
struct LookupTable {
  using Key = std::pair<const BlockingExecutor*, std::string>;

  static LookupTable& of_process() {
    static auto* const instance = new LookupTable;  // Fibers may outlive static objects.
    return *instance;
  }

  std::mutex mutex;
  std::map<Key, std::shared_ptr<SharedLookup>> under_way;
};

/// The duty to make a SharedLookup. Its end releases the callers, even if it was never run.
class LookupDuty {
 public:
  explicit LookupDuty(LookupTable::Key key) : key_(std::move(key)) {}
  LookupDuty(const LookupDuty&) = delete;
  LookupDuty& operator=(const LookupDuty&) = delete;
  ~LookupDuty() {
    std::unique_lock lock{table_.mutex};
    if (!own_) return;
    table_.under_way.erase(key_);
    lock.unlock();
    own_->pending.close();
  }

  /// The look-up that is under way, or else a new one, which makes the duty due.
  std::shared_ptr<const SharedLookup> join() {
    const auto fresh = std::make_shared<SharedLookup>();
    const std::scoped_lock guard{table_.mutex};
    const auto [place, is_new] = table_.under_way.try_emplace(key_, fresh);
    if (is_new) own_ = fresh;
    return place->second;
  }
  bool is_due() const noexcept { return own_ != nullptr; }

  void run() {
    std::unique_lock lock{table_.mutex};
    // With only the table's reference and this one, every caller has given up.
    if (own_.use_count() == 2) {
      table_.under_way.erase(key_);
      own_.reset();
      return;
    }
    lock.unlock();
    own_->result = look_up(key_.second, 0);
  }

 private:
  LookupTable& table_ = LookupTable::of_process();
  const LookupTable::Key key_;
  std::shared_ptr<SharedLookup> own_;
};

// getaddrinfo cannot be interrupted. So a daemon fiber waits for it, and the callers wait for the daemon,
// which can be cancelled.
Lookup look_up_name(const std::string& host, std::source_location where) {
  const Fiber* caller = Waiter::current().fiber();
  if (!caller || caller->simulated) return look_up(host, 0);

  BlockingExecutor& pool = *caller->scheduler().resolver_executor;
  auto duty = std::make_shared<LookupDuty>(LookupTable::Key{&pool, host});
  const std::shared_ptr<const SharedLookup> shared = duty->join();
  if (duty->is_due()) {
    detach(daemon, [&pool, due = std::move(duty)] {
      pool.run([&] { due->run(); }, std::source_location::current());
    });
  }
  shared->pending.receive(where);
  return shared->result;
}

}  // namespace

SocketAddress SocketAddress::local_of(int fd) noexcept {
  SocketAddress local;
  socklen_t size = sizeof(local);
  return getsockname(fd, &local.any, &size) == 0 ? local : SocketAddress{};
}

// getpeername forgets a peer that has reset the connection, as scanners and health checks do. SO_PEERNAME
// does not, but emulators lack it.
SocketAddress SocketAddress::peer_of(int fd) noexcept {
  SocketAddress peer;
  socklen_t size = sizeof(peer);
  if (getpeername(fd, &peer.any, &size) == 0) return peer;
  size = local_of(fd).size();
  return getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &peer, &size) == 0 ? peer : SocketAddress{};
}

std::string SocketAddress::host() const {
  if (family() == AF_UNIX) return std::string{kUnixPrefix};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (family() == AF_INET) {
    inet_ntop(AF_INET, &v4.sin_addr, text.data(), text.size());
  } else if (family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
    inet_ntop(AF_INET, &v6.sin6_addr.s6_addr[12], text.data(), text.size());
  } else if (family() == AF_INET6) {
    inet_ntop(AF_INET6, &v6.sin6_addr, text.data(), text.size());
  }
  return text.data();
}

std::string SocketAddress::to_string() const {
  std::string name = host();
  if (name.empty() || family() == AF_UNIX) return name;
  return (name.find(':') == std::string::npos ? name : "[" + name + "]") + ":" + std::to_string(port());
}

HostPort HostPort::parse(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : address.substr(colon + 1);
  const bool bracketed = host.size() > 2 && host.front() == '[' && host.back() == ']';
  if (bracketed) host = host.substr(1, host.size() - 2);

  HostPort parsed{std::string{host}};
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), parsed.port);
  const std::string_view forbidden{"[]/ \0:", bracketed ? 5U : 6U};
  if (error != std::errc{} || end != port.data() + port.size() ||
      host.find_first_of(forbidden) != std::string::npos) {
    throw std::invalid_argument("'" + std::string{address} +
                                "' is no address. Write HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080");
  }
  return parsed;
}

std::vector<SocketAddress> resolve(const HostPort& where_to, std::source_location where) {
  Lookup lookup = look_up(where_to.host, AI_NUMERICHOST);
  if (lookup.error) lookup = look_up_name(where_to.host, where);
  if (lookup.error) throw std::system_error(lookup.error, "cannot resolve '" + where_to.host + "'");
  for (SocketAddress& each : lookup.addresses)
    (each.family() == AF_INET ? each.v4.sin_port : each.v6.sin6_port) = htons(where_to.port);
  return std::move(lookup.addresses);
}

}  // namespace weft::detail
