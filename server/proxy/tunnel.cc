#include "server/proxy/tunnel.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <stop_token>

#include <weft/sync.h>
#include <weft/task.h>

#include "server/message/buffer.h"
#include "server/transport/transport.h"

namespace weft::detail {
namespace {

// One TLS record.
constexpr std::size_t kTunnelBufferSize = std::size_t{16} * 1024;
// A side that has closed looks like one that has only half-closed, so this applies even without a timeout.
constexpr Duration kMaxHalfClosedSilence = 60s;

/// Each direction reads only once it has written, so the slower side sets the pace. The directions end
/// separately: each passes its end on, and then watches over the other.
class Tunnel {
 public:
  Tunnel(Transport& client, UpstreamConnection& upstream, Duration write_timeout)
      : client_(client), upstream_(upstream), write_timeout_(write_timeout) {
    upward_.reserve(kTunnelBufferSize);
    downward_.reserve(kTunnelBufferSize);
  }

  /// The arguments are what each side had sent behind its head.
  void run(std::string_view from_client, std::string_view from_upstream) {
    const Task<void> upward = async([&] {
      copy_up(from_client);
      pass_end_to(upstream_.transport());
    });
    copy_down(from_upstream);
    pass_end_to(client_);
  }

  /// From any fiber. It ends the waits of both directions.
  void cut() noexcept {
    upstream_.abort();
    shutdown(client_.socket().fd(), SHUT_RDWR);
  }

 private:
  void copy_up(std::string_view bytes) try {
    for (; upstream_.write(bytes); has_moved_ = true) {
      bytes = {upward_.data(), client_.read(upward_.room(), kNever).size};
      if (bytes.empty()) return;
    }
  } catch (const CallFailure&) {
    give_up();  // The upstream has stopped reading.
  } catch (const Cancelled&) {
    give_up();  // The route's deadline has passed.
  }

  void copy_down(std::string_view bytes) try {
    int error = 0;
    for (; (error = client_.write(bytes, {}, write_timeout_)) == 0; has_moved_ = true) {
      bytes = {downward_.data(), upstream_.read(downward_.room())};
      if (bytes.empty()) return;
    }
    if (error == ETIMEDOUT) give_up();
  } catch (const CallFailure& failure) {
    // An upstream that half-closes without TLS's close_notify may still be reading.
    if (failure.kind != FailureKind::kClosed) give_up();
  } catch (const Cancelled&) {
    give_up();
  }

  void give_up() noexcept {
    client_.end_output();
    cut();
  }

  void pass_end_to(Transport& receiver) try {
    receiver.finish_tls();
    receiver.end_output();
    std::unique_lock lock{mutex_};
    --open_directions_;
    ended_.notify_all();
    const Duration silence = std::min(upstream_.timeout(), kMaxHalfClosedSilence);
    do {
      has_moved_ = false;
      if (ended_.wait_for(lock, silence, [this] { return open_directions_ == 0; })) return;
    } while (has_moved_);
    give_up();
  } catch (const Cancelled&) {
    // The other direction has ended, or is interrupted too.
  }

  Transport& client_;
  UpstreamConnection& upstream_;
  const Duration write_timeout_;
  Buffer upward_;
  Buffer downward_;
  std::atomic<bool> has_moved_{false};
  Mutex mutex_;
  ConditionVariable ended_;
  int open_directions_ = 2;
};

}  // namespace

void run_tunnel(Exchange& exchange, Call& call) {
  Environment& environment = exchange.environment;
  const std::unique_ptr<UpstreamConnection> upstream = call.take_connection();
  exchange.reply.set_header("Upgrade", "websocket");
  const Upgraded client = exchange.switch_protocols();
  exchange.become_stream(StreamKind::kWebSocket);
  // A hang-up cancels the request, but the client's last bytes must still reach the upstream.
  const Shield shield;
  const Timeout limit{exchange.context.deadline()};
  Tunnel tunnel{client.transport, *upstream, environment.options.write_timeout};
  const std::stop_callback on_drain{environment.drain.get_token(), [&tunnel] { tunnel.cut(); }};
  tunnel.run(client.unread, call.unread());
  upstream->transport().linger(environment.heads);
  client.transport.linger(environment.heads);
}

}  // namespace weft::detail
