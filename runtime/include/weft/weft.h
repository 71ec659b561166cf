// The whole of weft's runtime: fibers, contexts, channels, locks, time and sockets.
//
// A call that is documented to *wait* parks the calling fiber, and the fiber may resume on another thread. No
// other call moves a fiber between threads. On a plain thread (one that is not running a fiber), a waiting
// call blocks the thread. Unless documented otherwise, a waiting call throws Cancelled once the caller's
// context has ended, even if the call could have completed at once. In the fiber that created a TaskGroup, a
// waiting call also rethrows the exception of a failed child.
//
// Throughout weft:
// - Any function that is not noexcept may throw std::bad_alloc. A bad argument throws std::invalid_argument,
//   and a call at the wrong time throws std::logic_error. Where throwing is impossible, misuse aborts with a
//   message.
// - A function does not keep a view or reference argument after it returns, unless its comment says so.
// - A last parameter `where` is the source location shown in fiber dumps and deadlock reports. Omit it, or
//   forward your own caller's location.
// - Initialise option structs by field name, because later versions may add fields.
// - `weft::detail` and <weft/detail/> are private.
#pragma once

#include <weft/blocking.h>
#include <weft/channel.h>
#include <weft/context.h>
#include <weft/fiber.h>
#include <weft/fiber_local.h>
#include <weft/log.h>
#include <weft/net.h>
#include <weft/pool.h>
#include <weft/runtime.h>
#include <weft/select.h>
#include <weft/sync.h>
#include <weft/task.h>
#include <weft/tenant.h>
#include <weft/time.h>
#include <weft/trace.h>
