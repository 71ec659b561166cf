#include "server/admin/readiness.h"

#include <chrono>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include <weft/context.h>
#include <weft/fiber.h>
#include <weft/sync.h>

namespace weft::detail {
namespace {

constexpr std::chrono::seconds kCheckTimeout{1};

}  // namespace

class Readiness::Check : public std::enable_shared_from_this<Check> {
 public:
  struct Call {
    const TimePoint deadline = now() + kCheckTimeout;
    std::optional<std::string> objection;  // Under the check's mutex.
  };

  Check(std::string name, std::function<bool()> passes)
      : name_(std::move(name)), passes_(std::move(passes)) {}

  /// The call that is under way, or else a new one.
  std::shared_ptr<Call> ask() {
    const std::scoped_lock guard{mutex_};
    std::shared_ptr<Call> call = latest_.lock();
    if (!call || call->objection) {
      latest_ = call = std::make_shared<Call>();
      detach(daemon, [self = shared_from_this(), call] { self->run(*call); });
    }
    return call;
  }

  std::string await(const Call& call) {
    std::unique_lock guard{mutex_};
    answered_.wait_until(guard, call.deadline, [&] { return call.objection.has_value(); });
    return call.objection.value_or(too_late());
  }

 private:
  std::string too_late() const { return name_ + ": no answer in time\n"; }

  void run(Call& call) {
    std::string objection = try_by(call.deadline);
    const std::scoped_lock guard{mutex_};
    call.objection = std::move(objection);
    answered_.notify_all();
  }

  std::string try_by(TimePoint deadline) const {
    try {
      const Timeout limit{deadline};
      return passes_() ? "" : name_ + ": not ready\n";
    } catch (const std::exception& error) {
      return name_ + ": " + error.what() + "\n";
    } catch (const Cancelled&) {
      return too_late();
    }
  }

  const std::string name_;
  const std::function<bool()> passes_;
  Mutex mutex_;
  ConditionVariable answered_;
  std::weak_ptr<Call> latest_;
};

void Readiness::require(std::string name, std::function<bool()> passes) {
  checks_.push_back(std::make_shared<Check>(std::move(name), std::move(passes)));
}

std::string Readiness::objections() const {
  if (stage_ == Stage::kStarting) return "starting\n";
  if (stage_ == Stage::kDraining) return std::string{kShuttingDown};

  std::vector<std::shared_ptr<Check::Call>> calls;
  calls.reserve(checks_.size());
  for (const auto& check : checks_) calls.push_back(check->ask());
  std::string lines;
  for (std::size_t i = 0; i < calls.size(); ++i) lines += checks_[i]->await(*calls[i]);
  return lines;
}

}  // namespace weft::detail
