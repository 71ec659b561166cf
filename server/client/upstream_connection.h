#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/http/client.h>
#include <weft/net.h>

#include "server/client/destination.h"
#include "server/tls/connector.h"
#include "server/transport/transport.h"

namespace weft::detail {

/// The address for net::dial in a direct call. It also names the upstream in metrics and messages.
std::string address_to_dial(const Destination& destination, const http::ClientOptions& options);

/// A connection to an upstream, which adds the client's timeouts and errors to a Transport.
///
/// One fiber may read while another writes. Progress in either direction keeps both from timing out. Each
/// operation throws CallFailure, or what an interrupted wait does.
class UpstreamConnection {
 public:
  /// Connects, and waits.
  UpstreamConnection(const Destination& destination, const http::ClientOptions& options,
                     TlsConnector& connector, TimePoint deadline);
  ~UpstreamConnection();

  Transport& transport() noexcept { return *transport_; }
  /// For how long it may go without progress.
  Duration timeout() const noexcept { return timeout_; }

  /// From then on every operation times out. Call it only while no other fiber uses the connection.
  void set_deadline(TimePoint deadline) noexcept { deadline_ = deadline; }

  /// Waits for some bytes. Zero is an orderly end.
  std::size_t read(std::span<char> buffer);
  /// Waits until both are written. False if the upstream takes no more, though it may have answered.
  [[nodiscard]] bool write(std::string_view first, std::string_view second = {});

  /// While the writer has nothing to send, the upstream's silence is no fault of its own.
  void excuse_silence(bool excused) noexcept;
  /// Ends both directions, and so any wait of the other fiber.
  void abort() noexcept;

  /// Whether it is open with nothing to read, as it must be between calls.
  bool is_quiet() noexcept;

 private:
  // These two give errc::operation_canceled if they are interrupted.
  std::error_code ask_for_tunnel(const Destination& destination, std::size_t max_head_size);
  std::error_code shake_hands(TlsConnector& connector, const std::string& address);
  void begin_io() const;
  void wait(Interest interest);

  std::optional<Transport> transport_;
  const Duration timeout_;
  TimePoint deadline_;
  std::atomic<TimePoint> progressed_{};
  std::atomic<bool> is_excused_{false};
};

}  // namespace weft::detail
