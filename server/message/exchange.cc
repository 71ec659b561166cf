#include "server/message/exchange.h"

#include <utility>

#include "server/message/spare_buffers.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxPartsKept = 256;

}  // namespace

bool Exchange::try_charge(MemoryUse use, std::uint64_t size) noexcept {
  if (environment.memory.try_charge(use, size)) return true;
  lacked_memory.store(true, std::memory_order_relaxed);
  return false;
}

void Exchange::charge(MemoryUse use, std::uint64_t size) {
  if (!try_charge(use, size)) throw_for_memory();
}

void Exchange::throw_for_memory() {
  lacked_memory.store(true, std::memory_order_relaxed);
  throw http::Error{kOutOfMemory.status, std::string{kOutOfMemory.message}};
}

void Exchange::on_crash() noexcept {
  const IoGate::Guard guard = gate.exclude_writers();
  if (!gate.is_open() || std::exchange(has_crashed, true)) return;
  answer_crash();
  ++environment.crashed_requests;
}

[[gnu::flatten]] void Exchange::reset() noexcept {
  route = nullptr;
  refusal.status = body_failure.status = 0;
  has_begun = may_compress = false;
  outcome = Outcome::kAnswered;
  room_for_body_.release();
  lacked_memory.store(false, std::memory_order_relaxed);
  reply.reset();
  body_.clear();
  has_whole_body_.store(false, std::memory_order_relaxed);
  filters_.reset();
  substitute_.reset();
  has_substitute_.store(false, std::memory_order_relaxed);
  refusal_id.clear();
  kept_.clear();
}

void Exchange::recycle_buffers() noexcept {
  room_for_body_.release();
  filters_.reset();
  if (body_.is_large() && spares) spares->take_from(body_);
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
