// Resolving and connecting, with a resolver that asks no name server.
#include <dlfcn.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <weft/weft.h>

namespace {

std::atomic<int> slow_lookups{0};
std::atomic<bool> may_answer{false};

}  // namespace

// "slow.test" waits for `may_answer`, and "five.test" has 127.0.0.2 four times first. Any name has 127.0.0.1.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  if ((hints->ai_flags & AI_NUMERICHOST) != 0) return real(name, service, hints, found);
  if (name == std::string_view{"slow.test"}) {
    ++slow_lookups;
    may_answer.wait(false);
  }
  for (int i = 0; name == std::string_view{"five.test"} && i < 4; ++i) {
    real("127.0.0.2", service, hints, found);
    found = &(*found)->ai_next;
  }
  return real("127.0.0.1", service, hints, found);
}

namespace weft::net {
namespace {

using namespace std::chrono_literals;

std::string at(const std::string& host, const Listener& listener) {
  return host + ":" + std::to_string(listener.port());
}

int option_of(const Stream& stream, int level, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(stream.native_handle(), level, name, &value, &size);
  return value;
}

TEST(Dial, ASlowNameIsLookedUpOnceAndHoldsUpNoOther) {
  run({.procs = 1}, [] {
    const Listener first{"127.0.0.1:0"};
    const Listener second{"127.0.0.1:0"};
    const auto listener_for = [&](std::size_t call) -> const Listener& {
      return call % 2 == 0 ? first : second;
    };
    WaitGroup begun{20};
    std::vector<Task<Stream>> calls;
    calls.reserve(20);
    for (std::size_t i = 0; i < 20; ++i) {
      calls.push_back(async([&, i] {
        begun.done();
        return dial(at("slow.test", listener_for(i)));
      }));
    }
    begun.wait();
    std::error_code error;
    {
      const Timeout limit{10s};
      dial(at("quick.test", first), error);
    }
    EXPECT_FALSE(error);

    calls.front().cancel();  // The caller that began the look-up may leave it to the others.
    may_answer = true;
    may_answer.notify_all();
    for (std::size_t i = 1; i < calls.size(); ++i)
      EXPECT_EQ(calls[i].get().peer_address(), listener_for(i).address());
    EXPECT_EQ(slow_lookups, 1);
    dial(at("slow.test", first));
    EXPECT_EQ(slow_lookups, 2);
  });
}

TEST(Dial, DoesNotWaitOutSilentAddresses) {
  run([] {
    const Listener good{"127.0.0.1:0"};
    const Listener silent{at("127.0.0.2", good)};
    listen(silent.native_handle(), 0);  // With its backlog full, it drops every SYN.
    const Stream filler = dial(silent.address());
    const Timeout limit{7s};
    EXPECT_EQ(dial(at("five.test", good)).peer_address(), good.address());
  });
}

TEST(Dial, GoesOnPastRefusalsAndReportsTheLast) {
  run([] {
    Listener listener{"127.0.0.1:0"};
    const std::string address = at("five.test", listener);
    const Stream dialled = dial(address);
    const Stream accepted = listener.accept();  // It keeps the port from being reused.
    listener.close();
    std::error_code error;
    EXPECT_FALSE(dial(address, error).is_open());
    EXPECT_EQ(error, std::errc::connection_refused);
  });
}

TEST(Stream, HasKeepAliveWhetherDialledOrAccepted) {
  run([] {
    const int inherited = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in loopback{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    ASSERT_EQ(bind(inherited, reinterpret_cast<const sockaddr*>(&loopback), sizeof(loopback)), 0);
    ASSERT_EQ(listen(inherited, 1), 0);
    for (const std::string& address : {std::string{"127.0.0.1:0"}, "fd:" + std::to_string(inherited)}) {
      Listener listener{address};
      for (const Stream& stream : {dial(listener.address()), listener.accept()}) {
        EXPECT_EQ(option_of(stream, SOL_SOCKET, SO_KEEPALIVE), 1) << address;
        EXPECT_EQ(option_of(stream, IPPROTO_TCP, TCP_KEEPIDLE), 60) << address;
      }
    }
  });
}

}  // namespace
}  // namespace weft::net
