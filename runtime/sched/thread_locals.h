#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// The thread_locals of the program and of the libraries that it was started with, except those that are safe
/// for fibers to share. It tells whether the calling thread's still have their initial values.
class ThreadLocals {
 public:
  struct Variable {
    /// Its own, or that of its file if that has no symbols.
    std::string name;
    /// From weft's own ThreadState. It is the same in every thread.
    std::ptrdiff_t offset = 0;
    std::string initial;
  };

  ThreadLocals() = default;
  /// `shared` names further variables or libraries to leave out. A name that matches none is logged.
  explicit ThreadLocals(std::span<const std::string> shared);

  bool empty() const noexcept { return variables_.empty(); }
  /// False if it leaves out any in the program itself, or any that `shared` names.
  bool are_all_watched() const noexcept { return are_all_watched_; }
  bool have_changed() const noexcept;
  /// A few of those that have changed, as "first, second".
  std::string name_changed() const;

 private:
  std::vector<Variable> variables_;
  bool are_all_watched_ = true;
};

}  // namespace weft::detail
