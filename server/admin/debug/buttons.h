#pragma once

#include <string_view>

#include "server/admin/debug/wire.h"

namespace weft::detail {

/// The live page's experiments, which only the weft program has. Thread-safe.
class Buttons {
 public:
  virtual ~Buttons() = default;

  virtual void start(std::string_view /*name*/) { throw http::Error{404, "There is no such experiment."}; }
  /// For the drain, which would otherwise wait for their requests. It does not wait.
  virtual void stop() {}
  virtual Json statuses() const { return Json::array(); }
};

}  // namespace weft::detail
