// The queue of every pool.
#pragma once

#include "runtime/sync/permits.h"
