#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <weft/sync.h>

#include "runtime/ext/base.h"
#include "runtime/ext/memory.h"
#include "server/metrics/source.h"
#include "server/tls/channel.h"
#include "server/tls/key_pair.h"
#include "server/tls/ticket_keys.h"

namespace weft::detail {

/// A server's side of TLS: the certificate that it serves now, and the count of its handshakes.
class TlsAcceptor {
 public:
  /// Throws std::invalid_argument, naming the file that is at fault.
  /// `options` name the files, and must outlive it.
  explicit TlsAcceptor(const http::ServerOptions& options);

  /// Follows the files, and rotates the tickets' keys, until the caller's context ends.
  void keep_fresh();

  /// Whether to begin another handshake now. A few may always run, so that clients can be told to come back.
  bool has_room_for_handshake(const MemoryBudget& memory) const noexcept;
  /// The caller later calls record_success() or record_failure(). A connection keeps the certificate that it
  /// began with. Throws std::bad_alloc.
  std::unique_ptr<TlsChannel> open(Socket& socket);
  void record_success(const TlsChannel& channel) noexcept;
  void record_failure(const SocketAddress& peer, const char* reason) noexcept;
  /// Counts a failure without open().
  void record_plain_client(const SocketAddress& peer) noexcept;

 private:
  void adopt(const KeyPair& pair);
  void reload(const KeyPair& pair);
  void collect(Exposition& out) const;

  const http::ServerOptions& options_;
  TicketKeys tickets_;
  KeyPair last_tried_;
  Mutex mutex_;
  TlsContext context_;

  std::atomic<std::int64_t> expiry_{0};
  std::atomic<int> running_handshakes_{0};
  std::atomic<std::uint64_t> full_handshakes_{0};
  std::atomic<std::uint64_t> resumed_handshakes_{0};
  std::atomic<std::uint64_t> failed_handshakes_{0};
  std::atomic<std::uint64_t> good_reloads_{0};
  std::atomic<std::uint64_t> failed_reloads_{0};
  MetricSource metrics_{[this](Exposition& out) { collect(out); }};
};

}  // namespace weft::detail
