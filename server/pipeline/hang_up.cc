#include "server/pipeline/hang_up.h"

#include <cstdint>

namespace weft::detail {
namespace {

// Reports of progress fit in this. More is a download, which would run at full speed for nobody.
constexpr std::uint64_t kMaxDroppedResponse = std::uint64_t{1} << 20;

}  // namespace

void drop_output_or_throw(Exchange& exchange) {
  RequestContext& context = exchange.context;
  context.hang_up();
  if (context.on_hang_up() == OnHangUp::kLetFinish) {
    if (!context.has_ended() && exchange.reply.sent <= kMaxDroppedResponse) return;
    context.cancel(Cause::kClientGone);
  }
  throw Cancelled{Cause::kClientGone};
}

}  // namespace weft::detail
