#pragma once

#include <weft/http.h>
#include <weft/postgres.h>

namespace notes {

/// Adds the routes under /notes.
void add_api(weft::http::Router& routes, const weft::postgres::Database& db);

}  // namespace notes
