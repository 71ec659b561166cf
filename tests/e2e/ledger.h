#pragma once

#include <weft/http.h>

/// Routes under /ledger whose side effects are counted, so that a test can see whether any were lost.
void add_ledger(weft::http::Router& routes);
