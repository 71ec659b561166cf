#include <exception>

#include <weft/context.h>
#include <weft/detail/function.h>

#include "runtime/base/fatal.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/spawn.h"
#include "runtime/context/wait.h"

namespace weft {

const char* to_string(Cause cause) noexcept {
  switch (cause) {
    case Cause::kClientGone:
      return "client_gone";
    case Cause::kDeadline:
      return "deadline";
    case Cause::kRequestDone:
      return "request_done";
    case Cause::kSiblingFailed:
      return "sibling_failed";
    case Cause::kShutdown:
      return "shutdown";
    case Cause::kOverloaded:
      return "overloaded";
    case Cause::kExplicit:
      break;
  }
  return "explicit";
}

void throw_if_cancelled() {
  detail::Waiter& self = detail::Waiter::current();
  if (detail::is_interrupted(self)) detail::throw_interruption(self);
}

Timeout::Timeout(Duration limit) : ScopeGuard(detail::deadline_after(limit)) {}

Context::Context(detail::Scope* scope) noexcept : scope_(scope) {
  if (scope_) scope_->retain();
}

Context Context::current() noexcept { return Context{detail::Waiter::current().scope}; }

Context::Context(const Context& other) noexcept : Context(other.scope_) {}

Context& Context::operator=(const Context& other) noexcept {
  Context copy{other};
  std::swap(scope_, copy.scope_);
  return *this;
}

Context::~Context() {
  if (scope_) scope_->release();
}

std::optional<Cause> Context::cause() const noexcept {
  return scope_ && scope_->has_ended() ? std::optional{scope_->cause()} : std::nullopt;
}

std::optional<TimePoint> Context::deadline() const noexcept {
  return scope_ && scope_->deadline() != detail::kNever ? std::optional{scope_->deadline()} : std::nullopt;
}

const void* Context::find(const void* key) const noexcept {
  return scope_ ? scope_->find_value(key) : nullptr;
}

// Stop callbacks are user code, which the runtime may not run while it cancels. So a relay fiber waits for
// the context to end, and then requests the stop.
std::stop_token Context::stop_token() const {
  if (!scope_) return {};
  std::stop_source source;
  if (scope_->has_ended()) {
    source.request_stop();
    return source.get_token();
  }
  // A relay keeps its scope alive. It must therefore run in a scope that is ended explicitly, or it would
  // outlive the block or fiber that made the scope.
  detail::Scope& scope = scope_->source_of_end();
  if (const std::stop_source kept = scope.stop_source(); kept.stop_possible()) return kept.get_token();
  auto relay = [source] {
    detail::Wait wait{detail::Waiter::current(), detail::WaitKind::kContext, std::source_location::current(),
                      detail::Interruptible::kYes};
    wait.until([] { return false; });
    source.request_stop();
  };
  // The relay comes first, so that a failed spawn leaves no source that would never stop.
  detail::spawn_in(&scope, {.daemon = true}, detail::Closure::of(relay), std::source_location::current());
  return scope.adopt_stop_source(source).get_token();
}

namespace detail {

void throw_after_timeout(const Cancelled& cancelled, TimePoint deadline) {
  if (cancelled.cause() != Cause::kDeadline || now() < deadline) throw cancelled;
  throw_if_cancelled();
  throw TimedOut{"timed out"};
}

ScopeGuard::ScopeGuard(TimePoint deadline) {
  Waiter& self = Waiter::current();
  enter(*new Scope(CurrentScope{self}.get(), scope_options(self, deadline)));
}

ScopeGuard::ScopeGuard(Shielded) {
  Waiter& self = Waiter::current();
  enter(*new Scope(CurrentScope{self}.get(), {.shielded = true, .owner = &self}));
}

ScopeGuard::ScopeGuard(const void* key, std::shared_ptr<const void> value) : ends_children_(false) {
  Waiter& self = Waiter::current();
  const Scope::Options options = scope_options(self, kNever);
  Owned<> scope{new Scope(CurrentScope{self}.get(), options)};
  scope->ends_with_parent = !options.shielded;
  scope->add_value(key, std::move(value));
  enter(*scope.release());
}

void ScopeGuard::enter(Scope& scope) noexcept {
  Waiter& self = Waiter::current();
  scope.maker = &self;
  scope.exceptions_at_entry = std::uncaught_exceptions();
  scope.link();
  scope_ = &scope;
  outer_ = std::exchange(self.scope, &scope);
}

ScopeGuard::~ScopeGuard() {
  Waiter& self = Waiter::current();
  if (self.scope != scope_) {
    fatal(
        "a Timeout, Shield or ContextValue ended out of order, or on another fiber. Make it a local "
        "variable.");
  }
  self.scope = outer_;
  scope_->disown();
  if (ends_children_ && scope_->is_shared()) scope_->end(Cause::kExplicit);
  scope_->release();
}

}  // namespace detail
}  // namespace weft
