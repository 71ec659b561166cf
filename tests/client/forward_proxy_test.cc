// The client under HTTP_PROXY and its kin. dial_test.cc makes every name resolve to 127.0.0.1.
#include <cstdlib>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/client/local_server.h"
#include "tests/tls/authority.h"
#include "tests/tls/tls_stream.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

class ProxyVariables : public ::testing::Test {
 protected:
  ProxyVariables() { clear(); }
  ~ProxyVariables() override { clear(); }

  static void clear() {
    for (const char* name :
         {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"})
      unsetenv(name);
  }
  static void set(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

  net::Stream accept_request() {
    const Timeout limit{20s};
    net::Stream stream = proxy.accept();
    head.clear();
    for (char byte = 0; !head.ends_with("\r\n\r\n") && stream.read({&byte, 1}) > 0;) head += byte;
    return stream;
  }

  Task<int> call(Client& client, const std::string& url) {
    return runtime.async([&client, url] { return client.get(url).status(); });
  }

  Runtime runtime{{.procs = 1}};
  net::Listener proxy{"127.0.0.1:0"};
  const net::Listener origin{"127.0.0.1:0"};
  const std::string authority = "shop.test:" + std::to_string(origin.port());
  std::string head;
};

TEST_F(ProxyVariables, SendAPlainCallToTheProxyWithItsWholeUrl) {
  set("http_proxy", "http://ann:p%40ss@" + proxy.address() + "/");
  Client client;
  auto status = call(client, "http://" + authority + "/a?b");
  accept_request().write("HTTP/1.1 204 OK\r\n\r\n");
  EXPECT_EQ(head, "GET http://" + authority + "/a?b HTTP/1.1\r\nHost: " + authority +
                      "\r\nUser-Agent: weft\r\nProxy-Authorization: Basic YW5uOnBAc3M=\r\n\r\n");
  EXPECT_EQ(status.get(), 204);
}

TEST_F(ProxyVariables, TunnelAnHttpsCallWhoseServerSeesNoCredentials) {
  set("HTTPS_PROXY", "ann:p%40ss@" + proxy.address());
  TestAuthority certificates;
  const ServerOptions files = certificates.secure({}, "DNS:shop.test");
  Client client{{.ca_file = certificates.ca_file()}};
  auto status = call(client, "https://" + authority + "/a");
  net::Stream tunnel = accept_request();
  EXPECT_EQ(head, "CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority +
                      "\r\nUser-Agent: weft\r\nProxy-Authorization: Basic YW5uOnBAc3M=\r\n\r\n");
  tunnel.write("HTTP/1.0 200 Connection established\r\n\r\n");
  TlsStream server{std::move(tunnel), files.tls_cert, files.tls_key};
  EXPECT_EQ(read_through(server, "\r\n\r\n"),
            "GET /a HTTP/1.1\r\nHost: " + authority + "\r\nUser-Agent: weft\r\n\r\n");
  server.write("HTTP/1.1 204 OK\r\n\r\n");
  EXPECT_EQ(status.get(), 204);
}

TEST_F(ProxyVariables, FailACallIfTheProxyRefusesOrIsSilentOrUnusable) {
  set("https_proxy", proxy.address());
  set("http_proxy", "socks5://ann:secret@" + proxy.address());
  Client client;
  auto refused = call(client, "https://" + authority);
  accept_request().write("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT([&] { refused.get(); }, ThrowsMessage<ClientError>(HasSubstr("answered CONNECT with 407")));
  EXPECT_THAT([&] { call(client, "http://" + authority).get(); },
              ThrowsMessage<ClientError>(AllOf(HasSubstr("HTTP_PROXY must"), Not(HasSubstr("secret")))));
  Client hasty{{.connect_timeout = 20ms}};
  EXPECT_THAT([&] { call(hasty, "https://" + authority).get(); },
              ThrowsMessage<ClientError>(HasSubstr("took too long")));
}

TEST_F(ProxyVariables, LeaveOutThisMachineAndWhatNoProxyNames) {
  runtime.run([] {
    const LocalServer direct{[](Request&, Response& response) { response.text("direct"); }};
    const LocalServer forward{[](Request&, Response& response) { response.text("proxied"); }};
    const std::string port = std::to_string(direct.server.port());
    set("http_proxy", forward.url);
    struct Case {
      std::string no_proxy;
      std::string host;
      bool is_direct;
    };
    for (const auto& [no_proxy, host, is_direct] :
         std::initializer_list<Case>{{"", "shop.test", false},
                                     {"", "localhost", true},
                                     {"", "127.0.0.1", true},
                                     {"a.test, *", "shop.test", true},
                                     {"a/b,, :, SHOP.test ", "shop.test", true},
                                     {"shop.test", "www.shop.test", true},
                                     {"shop.test", "workshop.test", false},
                                     {".shop.test", "shop.test", false},
                                     {"*.shop.test", "www.shop.test", true},
                                     {"shop.test:" + port, "shop.test", true},
                                     {"shop.test:1", "shop.test", false},
                                     {"127.0.0.0/8", "shop.test", false}}) {
      set("no_proxy", no_proxy);
      EXPECT_EQ(Client{}.get(std::string{"http://"}.append(host).append(":").append(port)).body(),
                is_direct ? "direct" : "proxied")
          << host << " with " << no_proxy;
    }
  });
}

}  // namespace
}  // namespace weft::http
