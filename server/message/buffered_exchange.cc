#include "server/message/buffered_exchange.h"

namespace weft::detail {

void BufferedExchange::write_part(bool /*is_first*/, std::string_view more) {
  streamed_.append(reply.content()).append(more);
}

}  // namespace weft::detail
