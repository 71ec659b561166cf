#include "runtime/ext/context.h"

#include "runtime/context/root_scope.h"
#include "runtime/state/runtime_state.h"

namespace weft::detail {

ContextHandle ContextHandle::of_caller() noexcept {
  Scope* scope = Waiter::current().scope;
  scope->retain();
  return ContextHandle{scope};
}

ContextHandle ContextHandle::of_runtime() noexcept {
  const CurrentScope current{Waiter::current()};
  if (!current.scheduler()) return {};
  Scope& root = RootScope::above(*current.get());
  root.retain();
  return ContextHandle{&root};
}

ContextHandle ContextHandle::of_runtime(Runtime& runtime) noexcept {
  Scope& root = RuntimeState::of(runtime).root();
  root.retain();
  return ContextHandle{&root};
}

ContextHandle ContextHandle::make_child() const {
  ContextHandle child{new Scope(scope_.get(), {})};
  child.scope_->link();
  return child;
}

ContextHandle ContextHandle::make_child_with_callers_values() const {
  ContextHandle child{new Scope(scope_.get(), {})};
  child.scope_->detach_from(*Waiter::current().scope, false);
  child.scope_->link();
  return child;
}

ChildContext::ChildContext(const ContextHandle& parent)
    : child_(new Scope(parent.scope_.get(), {.owner = &Waiter::current()})), outer_(Waiter::current().scope) {
  child_.scope_->link();
  Waiter::current().scope = child_.scope_.get();
}

ChildContext::~ChildContext() {
  Waiter::current().scope = outer_;
  child_.scope_->disown();
}

}  // namespace weft::detail
