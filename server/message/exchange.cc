#include "server/message/exchange.h"

#include <utility>

namespace weft::detail {
namespace {

constexpr std::size_t kMaxPartsKept = 256;

}  // namespace

void Exchange::on_crash() noexcept {
  const IoGate::Guard guard = gate.exclude_writers();
  if (!gate.is_open() || std::exchange(progress.has_crashed, true)) return;
  answer_crash();
  ++environment.crashed_requests;
}

[[gnu::flatten]] void Exchange::reset() noexcept {
  route = nullptr;
  progress.reset();
  reply.reset();
  body_.clear();
  has_whole_body_.store(false, std::memory_order_relaxed);
  filters_.reset();
  substitute_.reset();
  has_substitute_.store(false, std::memory_order_relaxed);
  kept_.clear();
}

void Exchange::recycle_buffers() noexcept {
  if (reply.owner) reply.owner.reset();
  filters_.reset();
  body_.recycle();
  reply.body.recycle();
  reply.headers.recycle();
  reply.trailers.recycle();
  if (head.headers.capacity() > kMaxPartsKept || head.target.segments.capacity() > kMaxPartsKept) head = {};
}

void Exchange::reuse_buffers() noexcept {
  body_.reuse();
  reply.body.reuse();
  reply.headers.reuse();
  reply.trailers.reuse();
}

}  // namespace weft::detail
