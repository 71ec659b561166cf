// GET /demo/memory?kib=&wait=&ms=&helpers=: waits as for a database, and then holds the result, with that
// many waiting helpers. Near the memory limit such requests pause, and go on a few at a time.

#include <string>

#include <weft/task.h>
#include <weft/time.h>

#include "handlers/parameters.h"
#include "handlers/report.h"
#include "handlers/routes.h"

namespace weft::handlers {

void memory(http::Request& request, http::Response& response) {
  const auto kib = integer_parameter(request, "kib", {.max = 1 << 20, .otherwise = 1024});
  const auto helpers = integer_parameter(request, "helpers", {.max = 10'000});
  const auto hold = duration_parameter(request, "ms");
  if (const auto wait = duration_parameter(request, "wait", 0); wait.count() > 0) sleep_for(wait);

  const std::string result(kib * 1024, 'x');
  TaskGroup group;
  for (std::int64_t i = 0; i < helpers; ++i) group.spawn([hold] { sleep_for(hold); });
  sleep_for(hold);
  group.wait();
  report(response, {{"intact", result.find_first_not_of('x') == std::string::npos}});
}

}  // namespace weft::handlers
