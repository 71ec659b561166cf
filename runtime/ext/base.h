// The runtime's tools that know nothing of fibers: time, counters, files, logging and memory.
#pragma once

#include "runtime/base/allocator.h"
#include "runtime/base/clock.h"
#include "runtime/base/counter.h"
#include "runtime/base/fatal.h"
#include "runtime/base/file.h"
#include "runtime/base/futex.h"
#include "runtime/base/random.h"
#include "runtime/base/sanitizer.h"
#include "runtime/cgroup/memory.h"
#include "runtime/log/control.h"
