#include <weft/http/middleware.h>

void add_compression(weft::http::Router& routes) { routes.use(weft::http::compress({.min_size = 512})); }
