#include "runtime/base/thread_local.h"

namespace weft::detail {

[[gnu::used]] constinit thread_local ThreadState weft_thread;

}  // namespace weft::detail
