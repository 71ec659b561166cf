#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "server/message/environment.h"

namespace weft::detail {

/// Bytes that are ready for the wire, and are shared by all the subscribers that get them.
struct CountedFrame : boost::intrusive_ref_counter<CountedFrame> {
  explicit CountedFrame(std::string its_bytes) noexcept : bytes(std::move(its_bytes)) {}

  const std::string bytes;
};

/// Half the size of a std::shared_ptr, which matters because every stream has room for one.
using SharedFrame = boost::intrusive_ptr<const CountedFrame>;

inline SharedFrame share_frame(std::string bytes) { return new CountedFrame{std::move(bytes)}; }

enum class Queued {
  kYes,
  kButBehind,  ///< The backlog is over half full.
  kDropped,    ///< The backlog was full, so the stream must end.
  kTooLate,    ///< The stream had ended.
};

/// Frames that wait to be written to one stream. A single frame needs no allocation. Not thread-safe.
class Backlog {
 public:
  static constexpr std::size_t kMaxBatched = std::size_t{16} * 1024;
  /// What a write holds while it waits for the client: a stack, and a batch.
  static constexpr std::size_t kStalledWrite = kRequestBytes + kMaxBatched;

  bool empty() const noexcept { return !first_; }

  /// The first frame is always taken. If a later one passes `max_size` or finds no memory, the refusal is
  /// counted and the backlog is emptied.
  Queued add(const SharedFrame& frame, std::size_t max_size, Environment& environment) noexcept;

  /// Passes all the bytes, in order, to `write(first, second)`. Small frames share a call.
  template <class Write>
  void write_to(Write write) const {
    if (!more_) return first_ ? write({}, first_->bytes) : void();
    std::string batch;
    const auto take = [&](const std::string& frame, bool is_last) {
      if (!is_last && batch.size() + frame.size() <= kMaxBatched) {
        batch += frame;
      } else {
        write(batch, frame);
        batch.clear();
      }
    };
    take(first_->bytes, false);
    for (const SharedFrame& frame : more_->frames) take(frame->bytes, &frame == &more_->frames.back());
  }

 private:
  struct More {
    explicit More(MemoryUse& backlogs) noexcept : permit(backlogs) {}

    MemoryPermit permit;
    std::size_t memory = 0;
    std::vector<SharedFrame> frames;
    std::size_t total_size = 0;  // With the first frame.
  };

  SharedFrame first_;
  std::unique_ptr<More> more_;
};

}  // namespace weft::detail
