// Fair shares of the CPU between a server's tenants.
#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

namespace weft {

namespace detail {
struct Job;
struct SchedulingGroup;
}  // namespace detail

struct TenantOptions {
  /// Competing tenants share the CPU in proportion to their weights, which are from 0.001 to 1,000,000.
  /// If it is unset, the tenant keeps the weight that it has, which is 1 at first.
  std::optional<double> weight{};
};

/// The caller has waited too long for its turn: as a Tenant, at a Pool, or in `blocking`. If it leaves the
/// handler, the client gets a 503.
class Overloaded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Charges the caller's request, with its helper fibers, to a tenant. Make it a
/// local variable of middleware that has authenticated the caller:
///
///   weft::Tenant tenant{account.name, {.weight = account.is_paying ? 4.0 : 1.0}};
///   next(request, response);
///
/// The request's first Tenant pays for the rest of it, compression included. A further one, or one on a
/// helper, pays until the end of its block, and never waits. Outside a request, or with an empty name, it
/// does nothing.
class Tenant {
 public:
  /// On a costly route it waits for the tenant's turn. Throws Overloaded, Cancelled, or std::invalid_argument
  /// for a bad weight. The tenant's latest weight applies to all of its requests.
  [[nodiscard("name it, or it ends at once")]] explicit Tenant(std::string_view name,
                                                               const TenantOptions& options = {});
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;
  ~Tenant();

 private:
  // All are null for a request's first Tenant.
  detail::Job* job_ = nullptr;
  detail::SchedulingGroup* group_ = nullptr;
  detail::SchedulingGroup* outer_ = nullptr;
};

}  // namespace weft
