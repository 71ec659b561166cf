#pragma once

#include <weft/http/router.h>

void add_routes(weft::http::Router& routes);
