#include <weft/http.h>

using weft::http::WebSocket;

class Member : public WebSocket::Callbacks {
 public:
  Member(const weft::http::Broadcast& room, std::string name) : room_(room), name_(std::move(name)) {}

  void on_open(WebSocket& socket) override { socket.send("Welcome, " + name_); }
  void on_message(WebSocket& /*socket*/, WebSocket::Message message) override {
    if (!message.is_binary) room_.publish(name_ + ": " + message.data);  // It may wait, as for a database.
  }
  void on_close(const WebSocket::Closure& /*closure*/) override { room_.publish(name_ + " has left"); }

 private:
  weft::http::Broadcast room_;
  std::string name_;
};

void add_large_chat(weft::http::Router& routes) {
  const weft::http::Broadcast room;
  routes.get("/chat/{name}", [room](weft::http::Request& request, weft::http::Response& response) {
    const auto member = std::make_shared<Member>(room, std::string{request.param("name")});
    WebSocket::accept(request, response, member, {.broadcast = room});
  });
  routes.get("/watch", [room](weft::http::Request& request, weft::http::Response& response) {
    weft::http::EventStream::accept(request, response, nullptr, {.broadcast = room});
  });
}
