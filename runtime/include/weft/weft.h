// The whole of weft's runtime: fibers, contexts, channels, locks, time and sockets.
//
// A call that is documented to *wait* parks the calling fiber, which may go on on another thread; no other
// call moves a fiber. Every such call also works on a plain thread, where it blocks the thread. Unless it
// says otherwise, it throws Cancelled once the caller's context has ended, even if it would not have waited.
// In the fiber that made a TaskGroup, it throws a child's failure in the same way.
//
// Throughout weft:
// - Whatever is not noexcept may throw std::bad_alloc. A bad argument is std::invalid_argument, and a call at
//   the wrong time std::logic_error. Misuse that cannot be thrown aborts, with a sentence.
// - A view or reference that is passed in is not kept past the call, unless the function says so.
// - A last parameter `where` is the place that reports name. Leave it out, or pass on your own caller's.
// - Fill an options struct by the names of its fields, since later versions may add some.
// - Nothing in `weft::detail` or <weft/detail/> is for users.
#pragma once

#include <weft/blocking.h>
#include <weft/channel.h>
#include <weft/context.h>
#include <weft/fiber.h>
#include <weft/fiber_local.h>
#include <weft/log.h>
#include <weft/net.h>
#include <weft/runtime.h>
#include <weft/select.h>
#include <weft/sync.h>
#include <weft/task.h>
#include <weft/time.h>
