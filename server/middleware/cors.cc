#include <utility>

#include <weft/http/middleware.h>

#include "server/pipeline/cors_policy.h"

namespace weft::http {

Cors cors(CorsOptions options) { return {std::make_shared<detail::CorsPolicy>(std::move(options))}; }

}  // namespace weft::http
