#include "feed.h"

#include <chrono>
#include <exception>

namespace notes {

void Feed::follow(const weft::postgres::Database& db) {
  for (bool first = true;; first = false) {
    try {
      weft::postgres::Listener listener = db.listen("notes");
      listening_ = true;
      for (;;) changes_.publish(listener.receive().payload);
    } catch (const std::exception& error) {  // Does not catch weft::Cancelled, which ends the loop.
      if (listening_.exchange(false) || first) weft::log::warn("the feed is down", {{"error", error.what()}});
    }
    weft::sleep_for(std::chrono::milliseconds{250});
  }
}

void Feed::serve(weft::http::Request& request, weft::http::Response& response) const {
  weft::http::EventStream events{request, response, {.broadcast = changes_}};
  events.wait();
}

}  // namespace notes
