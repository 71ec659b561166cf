#include <mutex>
#include <stdexcept>
#include <vector>

#include <weft/pool.h>

#include "runtime/base/fatal.h"
#include "runtime/context/request_scope.h"
#include "runtime/sync/permits.h"

namespace weft::detail {

class PoolCore {
 public:
  PoolCore(std::function<PooledObject()> its_make, const PoolOptions& options)
      : make(std::move(its_make)), max_wait(options.max_wait), permits(options.size) {}

  const std::function<PooledObject()> make;
  const Duration max_wait;
  Permits permits;
  Mutex mutex;
  std::vector<PooledObject> idle;  // The last is reused, since it is the most likely to be in good shape.
};

/// The permit is given back last, so that the next caller finds the object.
struct Loan {
  std::shared_ptr<PoolCore> pool;
  Permits::Permit permit;
  PooledObject object{nullptr, nullptr};
  Owned<RequestScope> request{};
};

std::shared_ptr<PoolCore> make_pool(std::function<PooledObject()> make, const PoolOptions& options) {
  if (options.size == 0 || options.max_wait <= Duration::zero())
    throw std::invalid_argument("a pool's size and max_wait must be positive");
  return std::make_shared<PoolCore>(std::move(make), options);
}

std::unique_ptr<Loan, EndLoan> borrow(const std::shared_ptr<PoolCore>& pool, std::source_location where) {
  Permits::Permit permit = pool->permits.acquire(pool->max_wait, where);
  if (!permit) throw Overloaded{"Every object of the pool stayed in use for too long."};
  std::unique_ptr<Loan, EndLoan> loan{new Loan{pool, std::move(permit)}};
  if (const Scope* scope = Waiter::current().scope; scope && scope->request()) {
    scope->request()->retain();
    loan->request.reset(scope->request());
    ++loan->request->job().leases;
  }
  if (const std::scoped_lock guard{pool->mutex}; !pool->idle.empty()) {
    loan->object = std::move(pool->idle.back());
    pool->idle.pop_back();
  }
  if (!loan->object) loan->object = pool->make();
  if (!loan->object) throw std::logic_error("a pool's `make` returned null: throw an exception instead");
  return loan;
}

void* object_of(const Loan* loan) noexcept {
  if (!loan) fatal("a pool's lease was used after it was discarded or moved.");
  return loan->object.get();
}

void discard(Loan& loan) noexcept { loan.object.reset(); }

void disown(Loan& loan) noexcept {
  if (const Owned<RequestScope> request = std::move(loan.request)) --request->job().leases;
}

void EndLoan::operator()(Loan* loan) const noexcept {
  const std::unique_ptr<Loan> owned{loan};
  disown(*loan);
  try {
    const std::scoped_lock guard{loan->pool->mutex};
    if (loan->object) loan->pool->idle.push_back(std::move(loan->object));
  } catch (const std::bad_alloc&) {
    // The object is destroyed, and another will be made.
  }
}

}  // namespace weft::detail
